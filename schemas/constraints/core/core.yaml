x-port: &port {minimum: 1, maximum: 65535}
x-protocol: &protocol {enum: [SCTP, TCP, UDP]}
x-amounts: &amounts {additionalProperties: {format: non-negative-quantity}}
x-count: &count {minimum: 0}

core.v1.EndpointAddress:
  required: [ip]
  properties:
    ip: {format: ip}
    hostname: {format: dns-label}
    nodeName: {format: dns-subdomain}

core.v1.EndpointPort:
  properties:
    name: {format: dns-label}
    port: *port
    protocol: *protocol
    appProtocol: {format: qualified-name}

core.v1.NodeSpec:
  properties:
    podCIDRs: {items: {format: cidr}, uniqueItems: true}
    taints:
      items:
        required: [key, effect]
        properties:
          key: {format: qualified-name}
          value: {format: label-value}
          effect: {enum: [NoSchedule, PreferNoSchedule, NoExecute]}

core.v1.NodePodPreemptionPolicy: {enforce: markers}

core.v1.NodeStatus:
  properties:
    capacity: *amounts
    allocatable: *amounts

core.v1.ResourceQuotaSpec:
  properties:
    hard: *amounts

core.v1.ResourceQuotaStatus:
  properties:
    hard: *amounts
    used: *amounts

core.v1.ReplicationControllerSpec:
  required: [selector, template]
  properties: {replicas: *count, minReadySeconds: *count}

core.v1.ReplicationControllerStatus:
  properties:
    replicas: *count
    fullyLabeledReplicas: *count
    readyReplicas: *count
    availableReplicas: *count
    observedGeneration: *count
