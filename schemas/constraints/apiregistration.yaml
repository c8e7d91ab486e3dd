x-subdomain: &subdomain {format: dns-subdomain}
x-port: &port {minimum: 1, maximum: 65535}

apiregistration.v1.APIServiceSpec:
  required: [version, groupPriorityMinimum, versionPriority]
  properties:
    group: *subdomain
    version: {format: dns-1035-label}
    groupPriorityMinimum: {minimum: 1, maximum: 20000}
    versionPriority: {minimum: 1, maximum: 1000}
apiregistration.v1.ServiceReference:
  required: [namespace, name]
  properties: {port: *port}
