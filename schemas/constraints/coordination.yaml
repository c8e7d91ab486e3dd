coordination.v1.LeaseSpec:
  properties:
    leaseDurationSeconds: {exclusiveMinimum: 0}
    leaseTransitions: {minimum: 0}
