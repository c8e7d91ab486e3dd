x-label: &label {format: dns-label}
x-subdomain: &subdomain {format: dns-subdomain}
x-qualified: &qualified {format: qualified-name}
x-protocol: &protocol {enum: [TCP, UDP, SCTP]}

discovery.v1.EndpointSlice:
  required: [addressType]
  properties:
    addressType: {enum: [FQDN, IPv4, IPv6]}
    endpoints: {maxItems: 1000}
    ports: {maxItems: 20000}
discovery.v1.Endpoint:
  required: [addresses]
  properties: {addresses: {maxItems: 100}, hostname: *label, nodeName: *subdomain}
discovery.v1.EndpointHints:
  properties: {forZones: {maxItems: 8}, forNodes: {maxItems: 8}}
discovery.v1.ForZone:
  properties: {name: {format: label-value}}
discovery.v1.ForNode:
  required: [name]
  properties: {name: *subdomain}
discovery.v1.EndpointPort:
  properties: {protocol: *protocol, appProtocol: *qualified}
