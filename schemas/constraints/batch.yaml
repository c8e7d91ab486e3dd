x-count: &count {minimum: 0}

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
