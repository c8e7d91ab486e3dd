x-label: &label {format: dns-label}

node.v1.RuntimeClass:
  required: [handler]
  properties: {handler: *label}
node.v1.Scheduling:
  properties: {tolerations: {uniqueItems: true}}
