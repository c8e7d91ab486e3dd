x-port: &port {minimum: 1, maximum: 65535}
x-protocol: &protocol {enum: [SCTP, TCP, UDP]}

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
