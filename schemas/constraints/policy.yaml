x-count: &count {minimum: 0}
x-share: &share
  minimum: 0
  pattern: '^0*(100|[0-9]{1,2})%$'
  description: must be a number that is not negative, or a percentage that is not greater than 100%

policy.v1.PodDisruptionBudgetSpec:
  properties:
    minAvailable: *share
    maxUnavailable: *share
    unhealthyPodEvictionPolicy: {enum: [AlwaysAllow, IfHealthyBudget]}
policy.v1.PodDisruptionBudgetStatus:
  properties: {disruptionsAllowed: *count, currentHealthy: *count, desiredHealthy: *count, expectedPods: *count}
