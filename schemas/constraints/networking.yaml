x-label: &label {format: dns-label}
x-subdomain: &subdomain {format: dns-subdomain}
x-segment: &segment {format: path-segment}
x-port: &port {minimum: 1, maximum: 65535}
x-protocol: &protocol {enum: [TCP, UDP, SCTP]}
x-marked: &marked {enum: marked}

networking.v1.IngressSpec:
  properties: {ingressClassName: *subdomain}
networking.v1.IngressTLS:
  properties: {secretName: *subdomain}
networking.v1.HTTPIngressRuleValue: {required: [paths]}
networking.v1.HTTPIngressPath:
  required: [pathType]
  properties: {pathType: *marked}
networking.v1.IngressBackend:
  properties:
    resource:
      required: [kind, name]
      properties: {apiGroup: *subdomain, kind: *segment, name: *segment}
networking.v1.IngressServiceBackend:
  required: [name]
  properties: {name: {format: dns-label}}
networking.v1.ServiceBackendPort:
  properties: {name: {format: port-name}, number: *port}
networking.v1.IngressLoadBalancerIngress:
  properties: {ip: {format: ip}}
networking.v1.IngressClassSpec:
  required: [controller]
  properties: {controller: {format: domain-prefixed-path, maxLength: 250}}
networking.v1.IngressClassParametersReference:
  required: [kind, name]
  properties:
    apiGroup: *subdomain
    kind: *segment
    name: *segment
    scope: {enum: [Cluster, Namespace]}
    namespace: *label
networking.v1.NetworkPolicySpec:
  properties: {policyTypes: {maxItems: 2, items: *marked}}
networking.v1.NetworkPolicyPort:
  properties: {protocol: *protocol, port: {format: port}, endPort: *port}
networking.v1.IPBlock:
  required: [cidr]
  properties: {cidr: {format: cidr}}
networking.v1.IPAddressSpec: {required: [parentRef]}
networking.v1.ParentReference:
  required: [resource, name]
  properties: {group: *subdomain, resource: *segment, namespace: *segment, name: *segment}
networking.v1.ServiceCIDRSpec:
  required: [cidrs]
  properties: {cidrs: {maxItems: 2, items: {format: strict-cidr}}}
