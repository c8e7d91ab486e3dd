x-label: &label {format: dns-label}
x-subdomain: &subdomain {format: dns-subdomain}
x-driver: &driver {format: k8s-long-name-caseless, maxLength: 63}
x-value: &value {format: label-value}
x-count: &count {minimum: 1}
x-conditions: &conditions {uniqueItems: true, items: {format: qualified-name}}
x-markers: &markers {enforce: markers}

resource.v1: *markers
resource.v1.DeviceRequest:
  properties: {name: *label}
resource.v1.DeviceSubRequest:
  properties: {name: *label, deviceClassName: *subdomain, count: *count}
resource.v1.ExactDeviceRequest:
  properties: {deviceClassName: *subdomain, count: *count}
resource.v1.DeviceSelector: {required: [cel]}
resource.v1.DeviceRequestAllocationResult:
  properties: {device: *label}
resource.v1.DeviceConfiguration: {required: [opaque]}
resource.v1.DeviceToleration:
  properties: {value: *value}
resource.v1.DeviceTaint:
  properties: {key: {format: qualified-name}, value: *value}
resource.v1.DeviceAttribute:
  properties: {string: {maxLength: 64}, version: {maxLength: 64}}
resource.v1.Device:
  properties:
    name: *label
    nodeName: *subdomain
    bindingConditions: *conditions
    bindingFailureConditions: *conditions
resource.v1.ResourceSliceSpec:
  properties: {driver: *driver, nodeName: *subdomain}
resource.v1.ResourcePool:
  properties:
    name: {format: k8s-resource-pool-name}
    generation: {minimum: 0}
    resourceSliceCount: {minimum: 1}
