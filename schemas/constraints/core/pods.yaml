# Pods and their containers. Volumes are in volumes.yaml.

x-port: &port {minimum: 1, maximum: 65535}
x-id: &id {minimum: 0, maximum: 2147483647}
x-count: &count {minimum: 0}
x-weight: &weight {required: [weight], properties: {weight: {minimum: 1, maximum: 100}}}
x-label: &label {format: dns-label}
x-subdomain: &subdomain {format: dns-subdomain}
x-qualified: &qualified {format: qualified-name}
x-named: &named {required: [name], properties: {name: *subdomain}}
x-keyed: &keyed {required: [name, key], properties: {name: *subdomain, key: {format: config-key}}}
x-one-success: &one-success {properties: {successThreshold: {maximum: 1, description: must be 1}}}

core.v1.PodSpec:
  required: [containers]
  properties:
    restartPolicy: {enum: [Always, OnFailure, Never]}
    dnsPolicy: {enum: [ClusterFirstWithHostNet, ClusterFirst, Default, None]}
    activeDeadlineSeconds: {minimum: 1, maximum: 2147483647}
    serviceAccountName: *subdomain
    nodeName: *subdomain
    hostname: *label
    subdomain: *label
    hostnameOverride: {format: dns-subdomain, maxLength: 64}
    priorityClassName: *subdomain
    runtimeClassName: *subdomain
    preemptionPolicy: {enum: [PreemptLowerPriority, Never]}
    evictionResponders: {maxItems: 10}
core.v1.PodOS:
  required: [name]
  properties: {name: {enum: [linux, windows]}}
core.v1.HostAlias:
  required: [ip]
  properties: {ip: {format: ip}, hostnames: {items: *subdomain}}
core.v1.PodDNSConfig:
  properties: {nameservers: {items: {format: ip}}}
core.v1.PodReadinessGate:
  required: [conditionType]
  properties: {conditionType: *qualified}
core.v1.PodResourceClaim:
  required: [name]
  properties: {name: *label, resourceClaimName: *subdomain, resourceClaimTemplateName: *subdomain}
core.v1.PodSchedulingGroup:
  required: [podGroupName]
  properties: {podGroupName: *subdomain}
core.v1.EvictionResponder:
  required: [name, priority]
  properties: {name: {format: prefixed-name}, priority: {minimum: 0, maximum: 100000}}

# Placement

core.v1.Toleration:
  properties:
    key: *qualified
    operator: {enum: [Equal, Exists]}
    effect: {enum: [NoSchedule, PreferNoSchedule, NoExecute]}
core.v1.NodeSelector:
  required: [nodeSelectorTerms]
core.v1.PreferredSchedulingTerm: *weight
core.v1.WeightedPodAffinityTerm: *weight
core.v1.PodAffinityTerm:
  required: [topologyKey]
  properties: {topologyKey: *qualified, matchLabelKeys: {items: *qualified}, mismatchLabelKeys: {items: *qualified}}
core.v1.TopologySpreadConstraint:
  required: [topologyKey, whenUnsatisfiable]
  properties:
    maxSkew: {exclusiveMinimum: 0}
    minDomains: {exclusiveMinimum: 0}
    whenUnsatisfiable: {enum: [DoNotSchedule, ScheduleAnyway]}
    nodeAffinityPolicy: {enum: [Honor, Ignore]}
    nodeTaintsPolicy: {enum: [Honor, Ignore]}
    matchLabelKeys: {items: *qualified}

# Containers

core.v1.Container: &container
  required: [name, image]
  properties:
    name: *label
    imagePullPolicy: {enum: [Always, IfNotPresent, Never]}
    terminationMessagePolicy: {enum: [File, FallbackToLogsOnError]}
    restartPolicy: {enum: [Always, Never, OnFailure]}
    restartPolicyRules: {maxItems: 20}
    livenessProbe: *one-success
    startupProbe: *one-success
core.v1.EphemeralContainerCommon: *container
core.v1.ContainerPort:
  required: [containerPort]
  properties:
    name: {format: port-name}
    containerPort: *port
    hostPort: *port
    protocol: {enum: [SCTP, TCP, UDP]}
core.v1.ContainerResizePolicy:
  required: [resourceName, restartPolicy]
  properties: {resourceName: {enum: [cpu, memory]}, restartPolicy: {enum: [NotRequired, RestartContainer]}}
core.v1.ContainerRestartRule:
  required: [action, exitCodes]
  properties: {action: {enum: [Restart, RestartAllContainers]}}
core.v1.ContainerRestartRuleOnExitCodes:
  required: [operator]
  properties: {operator: {enum: [In, NotIn]}, values: {maxItems: 255}}

core.v1.EnvVar:
  required: [name]
  properties: {name: {format: env-name}}
core.v1.EnvVarSource:
  properties: {configMapKeyRef: *keyed, secretKeyRef: *keyed}
core.v1.FileKeySelector:
  required: [volumeName, path, key]
  properties: {volumeName: *label, path: {format: no-backsteps}, key: {format: env-name}}
core.v1.EnvFromSource:
  properties: {prefix: {format: env-name}, configMapRef: *named, secretRef: *named}

core.v1.VolumeMount:
  required: [name, mountPath]
  properties:
    subPath: {format: relative-path}
    subPathExpr: {format: relative-path}
    mountPropagation: {enum: [Bidirectional, HostToContainer, None]}
    recursiveReadOnly: {enum: [Disabled, Enabled, IfPossible]}
    bindMountOptions: {uniqueItems: true, items: {enum: [nodev, noexec, nosuid]}}
core.v1.VolumeDevice:
  required: [name, devicePath]
  properties: {devicePath: {format: no-backsteps}}

core.v1.Probe:
  properties:
    initialDelaySeconds: *count
    timeoutSeconds: *count
    periodSeconds: *count
    successThreshold: *count
    failureThreshold: *count
    terminationGracePeriodSeconds: {exclusiveMinimum: 0}
core.v1.ExecAction:
  required: [command]
core.v1.HTTPGetAction:
  properties: {scheme: {enum: [HTTP, HTTPS]}, protocol: {enum: [HTTP1, HTTP2]}}
core.v1.GRPCAction:
  properties: {port: *port, mode: {enum: [Plaintext, TLS]}}
core.v1.Lifecycle:
  properties: {stopSignal: {enum: marked}}

# Security

core.v1.SecurityContext:
  properties: {runAsUser: *id, runAsGroup: *id, procMount: {enum: [Default, Unmasked]}}
core.v1.PodSecurityContext:
  properties:
    runAsUser: *id
    runAsGroup: *id
    fsGroup: *id
    supplementalGroups: {items: *id}
    supplementalGroupsPolicy: {enum: [Merge, Strict]}
    fsGroupChangePolicy: {enum: [Always, OnRootMismatch]}
    seLinuxChangePolicy: {enum: [MountOption, Recursive]}
core.v1.Sysctl:
  required: [name]
  properties:
    name:
      pattern: '^([a-z0-9]([-_a-z0-9]*[a-z0-9])?[./])*[a-z0-9]([-_a-z0-9]*[a-z0-9])?$'
      maxLength: 253
core.v1.SeccompProfile:
  required: [type]
  properties: {type: &profile-type {enum: [Localhost, RuntimeDefault, Unconfined]}, localhostProfile: {format: relative-path}}
core.v1.AppArmorProfile:
  required: [type]
  properties: {type: *profile-type, localhostProfile: {maxLength: 4095}}
core.v1.WindowsSecurityContextOptions:
  properties: {gmsaCredentialSpecName: *subdomain, gmsaCredentialSpec: {minLength: 1, maxLength: 65536}}

# Status

core.v1.PodStatus:
  properties: {observedGeneration: *count, nominatedNodeName: *subdomain}
core.v1.PodCondition:
  required: [type]
  properties: {type: *qualified, observedGeneration: *count}
core.v1.LinuxContainerUser:
  properties: {uid: {minimum: 0, maximum: 4294967295}, gid: *id, supplementalGroups: {items: *id}}
core.v1.PodResourceClaimStatus:
  properties: {resourceClaimName: *subdomain}
core.v1.PodExtendedResourceClaimStatus:
  required: [requestMappings, resourceClaimName]
  properties: {resourceClaimName: *subdomain}
core.v1.ResourceHealth:
  required: [health]
  properties: {health: {enum: [Healthy, Unhealthy, Unknown]}}
core.v1.ImageVolumeStatus:
  required: [imageRef]
  properties: {imageRef: {maxLength: 256}}
core.v1.NodeAllocatableResourceClaimStatus: {enforce: markers}
core.v1.PodVolumeHealth: {enforce: markers}
