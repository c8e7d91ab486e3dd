# ReplicationController, apps, batch, autoscaling and policy. The rules across fields are in validation/internal/workloads.

x-count: &count {minimum: 0}
x-amount: &amount
  minimum: 0
  pattern: '^[0-9]+%$'
  description: must be a number that is not negative, or a percentage such as "25%"
x-share: &share
  minimum: 0
  pattern: '^0*(100|[0-9]{1,2})%$'
  description: must be a number that is not negative, or a percentage that is not greater than 100%
x-segment: &segment {format: path-segment}

core.v1.ReplicationControllerSpec:
  required: [selector, template]
  properties: {replicas: *count, minReadySeconds: *count}
core.v1.ReplicationControllerStatus:
  properties:
    replicas: *count
    fullyLabeledReplicas: *count
    readyReplicas: *count
    availableReplicas: *count
    observedGeneration: *count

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
    serviceName: {format: dns-label}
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

batch.v1.JobSpec:
  properties:
    parallelism: *count
    completions: *count
    activeDeadlineSeconds: *count
    backoffLimit: *count
    backoffLimitPerIndex: *count
    maxFailedIndexes: *count
    ttlSecondsAfterFinished: *count
    completionMode: {enum: [NonIndexed, Indexed]}
    podReplacementPolicy: {enum: [Failed, TerminatingOrFailed]}
    managedBy: {format: domain-prefixed-path, maxLength: 63}
    scheduling: false # alpha, and refused by a cluster that has not turned it on
batch.v1.PodFailurePolicy:
  properties:
    rules: {maxItems: 20}
batch.v1.PodFailurePolicyRule:
  required: [action]
  properties:
    action: {enum: [Count, FailIndex, FailJob, Ignore]}
    onPodConditions: {maxItems: 20}
batch.v1.PodFailurePolicyOnExitCodesRequirement:
  required: [operator]
  properties:
    operator: {enum: [In, NotIn]}
    values: {maxItems: 255, uniqueItems: true}
batch.v1.PodFailurePolicyOnPodConditionsPattern:
  required: [type]
  properties:
    type: {format: qualified-name}
    status: {enum: ["False", "True", Unknown]}
batch.v1.SuccessPolicy:
  required: [rules]
  properties:
    rules: {maxItems: 20}
batch.v1.SuccessPolicyRule:
  properties:
    succeededIndexes: {maxLength: 65536}
    succeededCount: *count
batch.v1.JobStatus:
  properties: {active: *count, succeeded: *count, failed: *count, ready: *count, terminating: *count}
batch.v1.CronJobSpec:
  required: [schedule]
  properties:
    concurrencyPolicy: {enum: [Allow, Forbid, Replace]}
    startingDeadlineSeconds: *count
    successfulJobsHistoryLimit: *count
    failedJobsHistoryLimit: *count

x-reference: &reference
  required: [kind, name]
  properties: {kind: *segment, name: *segment}
x-metric: &metric
  required: [name]
  properties: {name: *segment}

autoscaling.v1.ScaleSpec:
  properties: {replicas: *count}
autoscaling.v2.HorizontalPodAutoscalerSpec:
  properties:
    scaleTargetRef: *reference
    minReplicas: {minimum: 1}
    maxReplicas: {minimum: 1}
autoscaling.v2.MetricSpec:
  required: [type]
  properties:
    type: {enum: [ContainerResource, External, Object, Pods, Resource]}
autoscaling.v2.ObjectMetricSource:
  properties: {describedObject: *reference, metric: *metric}
autoscaling.v2.PodsMetricSource:
  properties:
    metric: *metric
    target: {required: [averageValue]}
autoscaling.v2.ExternalMetricSource:
  properties: {metric: *metric}
autoscaling.v2.ResourceMetricSource:
  required: [name]
autoscaling.v2.ContainerResourceMetricSource:
  required: [name, container]
  properties:
    name: {format: qualified-name}
    container: {format: dns-label}
autoscaling.v2.MetricTarget:
  required: [type]
  properties:
    type: {pattern: '^(Utilization|Value|AverageValue)$', description: "must be either Utilization, Value, or AverageValue"}
    value: {format: positive-quantity}
    averageValue: {format: positive-quantity}
    averageUtilization: {minimum: 1}
autoscaling.v2.HPAScalingRules:
  required: [policies]
  properties:
    stabilizationWindowSeconds: {minimum: 0, maximum: 3600}
    selectPolicy: {enum: [Disabled, Max, Min]}
    tolerance: {format: non-negative-quantity}
autoscaling.v2.HPAScalingPolicy:
  required: [type]
  properties:
    type: {enum: [Percent, Pods]}
    value: {minimum: 1}
    periodSeconds: {minimum: 1, maximum: 1800}
autoscaling.v2.HorizontalPodAutoscalerStatus:
  properties: {currentReplicas: *count, desiredReplicas: *count}

policy.v1.PodDisruptionBudgetSpec:
  properties:
    minAvailable: *share
    maxUnavailable: *share
    unhealthyPodEvictionPolicy: {enum: [AlwaysAllow, IfHealthyBudget]}
policy.v1.PodDisruptionBudgetStatus:
  properties: {disruptionsAllowed: *count, currentHealthy: *count, desiredHealthy: *count, expectedPods: *count}
