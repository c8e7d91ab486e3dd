x-subdomain: &subdomain {format: dns-subdomain}
x-segment: &segment {format: path-segment}
x-qualified: &qualified {format: qualified-name}
x-marked: &marked {enum: marked}
x-markers: &markers {enforce: markers}
x-webhook: &webhook
  required: [name, sideEffects, admissionReviewVersions]
  properties:
    name: {format: fully-qualified-name}
    failurePolicy: *marked
    matchPolicy: *marked
    sideEffects: {enum: [None, NoneOnDryRun]}
    timeoutSeconds: {minimum: 1, maximum: 30}
    admissionReviewVersions: {items: {format: dns-1035-label}}
    matchConditions: {maxItems: 64}

admissionregistration.v1.ValidatingWebhook: *webhook
admissionregistration.v1.MutatingWebhook:
  allOf: [*webhook]
  properties: {reinvocationPolicy: {enum: [IfNeeded, Never]}}
admissionregistration.v1.RuleWithOperations:
  required: [operations]
  properties: {operations: {items: {enum: ["*", CONNECT, CREATE, DELETE, UPDATE]}}}
admissionregistration.v1.Rule:
  required: [apiGroups, apiVersions, resources]
  properties:
    apiVersions: {items: {minLength: 1}}
    resources: {items: {minLength: 1}}
    scope: {enum: ["*", Cluster, Namespaced]}
admissionregistration.v1.MatchCondition:
  required: [name, expression]
  properties: {name: *qualified}
admissionregistration.v1.ValidatingAdmissionPolicySpec:
  enforce: markers
  required: [matchConstraints]
  properties: {matchConstraints: &constrained {required: [resourceRules]}}
admissionregistration.v1.MutatingAdmissionPolicySpec:
  enforce: markers
  required: [matchConstraints, mutations, reinvocationPolicy]
  properties: {matchConstraints: *constrained}
admissionregistration.v1.ValidatingAdmissionPolicyBindingSpec:
  enforce: markers
  required: [policyName, validationActions]
  properties: {policyName: *subdomain, validationActions: {uniqueItems: true}}
admissionregistration.v1.MutatingAdmissionPolicyBindingSpec:
  required: [policyName]
  properties: {policyName: *subdomain}
admissionregistration.v1.ParamKind:
  required: [apiVersion, kind]
  properties:
    apiVersion: {pattern: '^([a-z0-9.-]*/)?[a-z]([a-z0-9-]{0,61}[a-z0-9])?$'}
    kind: {pattern: '^[A-Za-z]([A-Za-z0-9-]{0,61}[A-Za-z0-9])?$'}
admissionregistration.v1.ParamRef:
  required: [parameterNotFoundAction]
  properties: {name: *segment, parameterNotFoundAction: {enum: [Allow, Deny]}}
admissionregistration.v1.Validation: {required: [expression]}
admissionregistration.v1.Variable: {required: [name, expression]}
admissionregistration.v1.AuditAnnotation: {required: [key, valueExpression]}
admissionregistration.v1.Mutation: *markers
admissionregistration.v1.MatchResources: *markers
