scheduling.v1.PriorityClass:
  required: [preemptionPolicy]
  properties: {preemptionPolicy: {enum: [Never, PreemptLowerPriority]}}
