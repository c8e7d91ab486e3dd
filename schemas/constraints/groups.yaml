# The named groups other than those of workloads and access reviews.
# Rules across fields and of updates are in validation/internal/groups.

x-label: &label {format: dns-label}
x-subdomain: &subdomain {format: dns-subdomain}
x-segment: &segment {format: path-segment}
x-qualified: &qualified {format: qualified-name}
x-port: &port {minimum: 1, maximum: 65535}
x-protocol: &protocol {enum: [TCP, UDP, SCTP]}
x-marked: &marked {enum: marked}
x-driver: &driver {format: k8s-long-name-caseless, maxLength: 63}
x-markers: &markers {enforce: markers}

# coordination.k8s.io

coordination.v1.LeaseSpec:
  properties:
    leaseDurationSeconds: {exclusiveMinimum: 0}
    leaseTransitions: {minimum: 0}

# rbac.authorization.k8s.io

rbac.v1.PolicyRule: {required: [verbs]}
rbac.v1.AggregationRule: {required: [clusterRoleSelectors]}
rbac.v1.Subject: {required: [name]}
rbac.v1.RoleRef:
  required: [name]
  properties:
    apiGroup: {enum: [rbac.authorization.k8s.io]}
    name: *segment

# networking.k8s.io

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
  properties: {name: {format: dns-1035-label}}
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

# discovery.k8s.io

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

# storage.k8s.io

storage.v1.StorageClass:
  required: [provisioner]
  properties:
    volumeBindingMode: *marked
    allowedTopologies:
      items:
        properties:
          matchLabelExpressions:
            items:
              required: [key, values]
              properties: {key: *qualified, values: {uniqueItems: true}}
storage.v1.VolumeAttributesClass: {required: [driverName, parameters]}
storage.v1.VolumeAttachmentSpec:
  required: [attacher, nodeName]
  properties: {attacher: *driver, nodeName: *subdomain}
storage.v1.VolumeAttachmentSource:
  properties:
    persistentVolumeName: *subdomain
    inlineVolumeSpec: {required: [csi]}
storage.v1.VolumeError:
  properties: {message: {maxLength: 1024}, errorCode: {minimum: 0}}
storage.v1.CSIDriverSpec:
  properties:
    volumeLifecycleModes: {items: {enum: [Ephemeral, Persistent]}}
    fsGroupPolicy: {enum: [File, None, ReadWriteOnceWithFSType]}
    nodeAllocatableUpdatePeriodSeconds: {minimum: 10}
storage.v1.TokenRequest:
  properties: {expirationSeconds: {minimum: 600, maximum: 4294967296}}
storage.v1.CSINodeDriver:
  required: [name, nodeID]
  properties:
    name: *driver
    nodeID: {maxLength: 256}
    topologyKeys: {uniqueItems: true, items: *qualified}
storage.v1.VolumeNodeResources:
  properties: {count: {minimum: 0}}
storage.v1.StorageHealth:
  required: [name]
  properties: {name: *driver, healthConditions: {maxItems: 16}}
storage.v1.StorageHealthCondition:
  required: [status, reason]
  properties:
    status: {enum: [StorageDegraded, StorageUnreachable]}
    reason: {maxLength: 256}
    message: {maxLength: 1024}
storage.v1.CSIStorageCapacity:
  required: [storageClassName]
  properties: {storageClassName: *subdomain, capacity: {format: non-negative-quantity}}

# scheduling.k8s.io

scheduling.v1.PriorityClass:
  required: [preemptionPolicy]
  properties: {preemptionPolicy: {enum: [Never, PreemptLowerPriority]}}

# node.k8s.io

node.v1.RuntimeClass:
  required: [handler]
  properties: {handler: *label}
node.v1.Scheduling:
  properties: {tolerations: {uniqueItems: true}}

# certificates.k8s.io

certificates.v1.CertificateSigningRequestSpec:
  required: [signerName, usages]
  properties:
    expirationSeconds: {minimum: 600}
    usages: {uniqueItems: true, items: *marked}
certificates.v1.CertificateSigningRequestCondition:
  required: [type, status]
  properties: {status: {enum: ["True", "False", Unknown]}}
certificates.v1.ClusterTrustBundleSpec:
  required: [trustBundle]
  properties: {trustBundle: {maxLength: 1048576}}
certificates.v1.PodCertificateRequestSpec:
  required: [signerName, podName, podUID, serviceAccountName, serviceAccountUID, nodeName, nodeUID, stubPKCS10Request]
  properties:
    podName: *subdomain
    serviceAccountName: *subdomain
    nodeName: *subdomain
    maxExpirationSeconds: {minimum: 3600, maximum: 7862400}
    unverifiedUserAnnotations: {propertyNames: {format: prefixed-name}}
certificates.v1.PodCertificateRequestStatus:
  properties:
    conditions:
      maxItems: 1
      items:
        properties: {type: {enum: [Denied, Failed, Issued]}, status: {const: "True"}}

# admissionregistration.k8s.io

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
    apiVersion: {pattern: '^([a-z0-9.-]*/)?[a-z]([a-z0-9-]*[a-z0-9])?$'}
    kind: {pattern: '^[A-Za-z]([A-Za-z0-9-]*[A-Za-z0-9])?$'}
admissionregistration.v1.ParamRef:
  required: [parameterNotFoundAction]
  properties: {name: *segment, parameterNotFoundAction: {enum: [Allow, Deny]}}
admissionregistration.v1.Validation: {required: [expression]}
admissionregistration.v1.Variable: {required: [name, expression]}
admissionregistration.v1.AuditAnnotation: {required: [key, valueExpression]}
admissionregistration.v1.Mutation: *markers
admissionregistration.v1.MatchResources: *markers

# Groups that get little more than their markers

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
x-verbs: &verbs
  properties: {verbs: {items: {enum: ["*", create, delete, deletecollection, get, list, patch, proxy, update, watch]}}}
flowcontrol.v1.ResourcePolicyRule: *verbs
flowcontrol.v1.NonResourcePolicyRule:
  allOf: [*verbs]
  properties: {nonResourceURLs: {items: {pattern: '^(\*|/[^ *]*|(/[^ *]*)?/\*)$'}}}
flowcontrol.v1.PriorityLevelConfigurationSpec:
  properties: {type: {enum: [Exempt, Limited]}}
  if: {properties: {type: {const: Limited}}}
  then: {required: [limited]}
flowcontrol.v1.LimitResponse:
  properties: {type: {enum: [Queue, Reject]}}
  if: {properties: {type: {const: Queue}}}
  then: {required: [queuing]}
flowcontrol.v1.PriorityLevelConfigurationReference:
  properties: {name: *subdomain}
flowcontrol.v1.LimitedPriorityLevelConfiguration:
  properties:
    nominalConcurrencyShares: {minimum: 0}
    lendablePercent: {minimum: 0, maximum: 100}
    borrowingLimitPercent: {minimum: 0}
flowcontrol.v1.QueuingConfiguration:
  properties: {queues: {minimum: 1}, handSize: {minimum: 1}, queueLengthLimit: {minimum: 1}}

resource.v1: *markers
resource.v1.DeviceRequest:
  properties: {name: *label}
resource.v1.DeviceSubRequest:
  properties: {name: *label, deviceClassName: *subdomain}
resource.v1.ExactDeviceRequest:
  properties: {deviceClassName: *subdomain}
resource.v1.DeviceSelector: {required: [cel]}
resource.v1.DeviceRequestAllocationResult:
  properties: {device: *label}
resource.v1.Device:
  properties: {name: *label}
resource.v1.ResourceSliceSpec:
  properties: {driver: *driver, nodeName: *subdomain}
resource.v1.ResourcePool:
  properties:
    name: {format: k8s-resource-pool-name}
    generation: {minimum: 0}
    resourceSliceCount: {minimum: 1}

storagemigration.v1.StorageVersionMigrationSpec:
  properties: {resource: {required: [resource]}}
