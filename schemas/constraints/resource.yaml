x-label: &label {format: dns-label}
x-subdomain: &subdomain {format: dns-subdomain}
x-driver: &driver {format: k8s-long-name-caseless, maxLength: 63}
x-markers: &markers {enforce: markers}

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
