x-count: &count {minimum: 0}
x-segment: &segment {format: path-segment}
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
    minReplicas: {minimum: 0}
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
