x-subdomain: &subdomain {format: dns-subdomain}
x-markers: &markers {enforce: markers}
x-verbs: &verbs
  properties: {verbs: {items: {enum: ["*", create, delete, deletecollection, get, list, patch, proxy, update, watch]}}}

flowcontrol.v1: *markers
flowcontrol.v1.FlowSchemaSpec:
  properties: {matchingPrecedence: {minimum: 1, maximum: 10000}}
flowcontrol.v1.FlowDistinguisherMethod:
  properties: {type: {enum: [ByNamespace, ByUser]}}
flowcontrol.v1.Subject:
  properties: {kind: {enum: [Group, ServiceAccount, User]}}
  allOf:
    - {if: {properties: {kind: {const: Group}}}, then: {required: [group]}}
    - {if: {properties: {kind: {const: ServiceAccount}}}, then: {required: [serviceAccount]}}
    - {if: {properties: {kind: {const: User}}}, then: {required: [user]}}
flowcontrol.v1.ResourcePolicyRule: *verbs
flowcontrol.v1.NonResourcePolicyRule:
  allOf: [*verbs]
  properties: {nonResourceURLs: {items: {pattern: '^(\*|/[^ *]*|(/[^ *]*)?/\*)$'}}}
flowcontrol.v1.PriorityLevelConfigurationSpec:
  properties: {type: {enum: [Exempt, Limited]}}
  if: {properties: {type: {const: Limited}}}
  then: {required: [limited], properties: {exempt: false}}
  else: {properties: {limited: false}}
flowcontrol.v1.LimitResponse:
  properties: {type: {enum: [Queue, Reject]}}
  if: {properties: {type: {const: Queue}}}
  then: {required: [queuing]}
  else: {properties: {queuing: false}}
flowcontrol.v1.PriorityLevelConfigurationReference:
  properties: {name: *subdomain}
flowcontrol.v1.LimitedPriorityLevelConfiguration:
  properties:
    nominalConcurrencyShares: {minimum: 0}
    lendablePercent: {minimum: 0, maximum: 100}
    borrowingLimitPercent: {minimum: 0}
flowcontrol.v1.QueuingConfiguration:
  properties: {queues: {minimum: 1}, handSize: {minimum: 1}, queueLengthLimit: {minimum: 1}}
