x-segment: &segment {format: path-segment}

rbac.v1.PolicyRule: {required: [verbs]}
rbac.v1.AggregationRule: {required: [clusterRoleSelectors]}
rbac.v1.Subject: {required: [name]}
rbac.v1.RoleRef:
  required: [name]
  properties:
    apiGroup: {enum: [rbac.authorization.k8s.io]}
    name: *segment
