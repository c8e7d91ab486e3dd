x-count: &count {minimum: 0}
x-amount: &amount
  minimum: 0
  pattern: '^[0-9]+%$'
  description: must be a number that is not negative, or a percentage such as "25%"
x-share: &share
  minimum: 0
  pattern: '^0*(100|[0-9]{1,2})%$'
  description: must be a number that is not negative, or a percentage that is not greater than 100%

apps.v1.ReplicaSetSpec:
  required: [selector]
  properties: {replicas: *count, minReadySeconds: *count}

apps.v1.ReplicaSetStatus:
  properties:
    replicas: *count
    fullyLabeledReplicas: *count
    readyReplicas: *count
    availableReplicas: *count
    terminatingReplicas: *count
    observedGeneration: *count

apps.v1.DeploymentSpec:
  required: [selector]
  properties: {replicas: *count, minReadySeconds: *count, revisionHistoryLimit: *count, progressDeadlineSeconds: *count}

apps.v1.RollingUpdateDeployment:
  properties: {maxUnavailable: *share, maxSurge: *amount}

apps.v1.DeploymentStatus:
  properties:
    replicas: *count
    updatedReplicas: *count
    readyReplicas: *count
    availableReplicas: *count
    unavailableReplicas: *count
    terminatingReplicas: *count
    observedGeneration: *count
    collisionCount: *count

apps.v1.DaemonSetSpec:
  properties: {minReadySeconds: *count, revisionHistoryLimit: *count}

apps.v1.DaemonSetUpdateStrategy:
  if: {properties: {type: {const: RollingUpdate}}}
  then:
    properties:
      rollingUpdate:
        properties: {maxUnavailable: *share, maxSurge: *share}

apps.v1.DaemonSetStatus:
  properties:
    currentNumberScheduled: *count
    numberMisscheduled: *count
    desiredNumberScheduled: *count
    numberReady: *count
    updatedNumberScheduled: *count
    numberAvailable: *count
    numberUnavailable: *count
    observedGeneration: *count
    collisionCount: *count

apps.v1.StatefulSetSpec:
  required: [selector]
  properties:
    replicas: *count
    minReadySeconds: *count
    podManagementPolicy: {pattern: '^(OrderedReady|Parallel)$', description: must be 'OrderedReady' or 'Parallel'}

apps.v1.StatefulSetOrdinals:
  properties: {start: *count}

apps.v1.RollingUpdateStatefulSetStrategy:
  properties: {partition: *count, maxUnavailable: *share}

apps.v1.StatefulSetPersistentVolumeClaimRetentionPolicy:
  properties:
    whenDeleted: {enum: [Retain, Delete]}
    whenScaled: {enum: [Retain, Delete]}

apps.v1.StatefulSetStatus:
  properties:
    replicas: *count
    readyReplicas: *count
    currentReplicas: *count
    updatedReplicas: *count
    availableReplicas: *count
    observedGeneration: *count
    collisionCount: *count

apps.v1.ControllerRevision:
  properties: {revision: *count}
