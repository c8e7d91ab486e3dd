# Services, endpoints, nodes and quotas. The rules across their fields are in validation/internal/core.

x-port: &port {minimum: 1, maximum: 65535}
x-protocol: &protocol {enum: [SCTP, TCP, UDP]}
x-amounts: &amounts {additionalProperties: {format: non-negative-quantity}}

core.v1.ServiceSpec:
  properties:
    type: {enum: [ClusterIP, ExternalName, LoadBalancer, NodePort]}
    sessionAffinity: {enum: [ClientIP, None]}
    externalIPs: {items: {format: ip}}
    ipFamilies: {items: {enum: [IPv4, IPv6]}, uniqueItems: true}
    ipFamilyPolicy: {enum: [PreferDualStack, RequireDualStack, SingleStack]}
    internalTrafficPolicy: {enum: [Cluster, Local]}
    healthCheckNodePort: *port
    loadBalancerClass: {format: qualified-name}
    trafficDistribution: {enum: [PreferClose, PreferSameNode, PreferSameZone]}

core.v1.ServicePort:
  properties:
    name: {format: dns-label}
    port: *port
    protocol: *protocol
    targetPort: {format: port}
    appProtocol: {format: qualified-name}

core.v1.ClientIPConfig:
  properties:
    timeoutSeconds: {minimum: 1, maximum: 86400}

core.v1.LoadBalancerIngress:
  properties:
    ip: {format: ip}
    ipMode: {enum: [Proxy, VIP]}
    hostname: {format: dns-subdomain}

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
