x-subdomain: &subdomain {format: dns-subdomain}
x-qualified: &qualified {format: qualified-name}
x-marked: &marked {enum: marked}
x-driver: &driver {format: k8s-long-name-caseless, maxLength: 63}

storage.v1.StorageClass:
  required: [provisioner]
  properties:
    volumeBindingMode: *marked
    allowedTopologies:
      items:
        properties:
          matchLabelExpressions:
            items:
              required: [key, values]
              properties: {key: *qualified, values: {uniqueItems: true}}
storage.v1.VolumeAttributesClass: {required: [driverName, parameters]}
storage.v1.VolumeAttachmentSpec:
  required: [attacher, nodeName]
  properties: {attacher: *driver, nodeName: *subdomain}
storage.v1.VolumeAttachmentSource:
  properties:
    persistentVolumeName: *subdomain
    inlineVolumeSpec: {required: [csi]}
storage.v1.VolumeError:
  properties: {message: {maxLength: 1024}, errorCode: {minimum: 0}}
storage.v1.CSIDriverSpec:
  properties:
    volumeLifecycleModes: {items: {enum: [Ephemeral, Persistent]}}
    fsGroupPolicy: {enum: [File, None, ReadWriteOnceWithFSType]}
    nodeAllocatableUpdatePeriodSeconds: {minimum: 10}
storage.v1.TokenRequest:
  properties: {expirationSeconds: {minimum: 600, maximum: 4294967296}}
storage.v1.CSINodeDriver:
  required: [name, nodeID]
  properties:
    name: *driver
    nodeID: {maxLength: 256}
    topologyKeys: {uniqueItems: true, items: *qualified}
storage.v1.VolumeNodeResources:
  properties: {count: {minimum: 0}}
storage.v1.StorageHealth:
  required: [name]
  properties: {name: *driver, healthConditions: {maxItems: 16}}
storage.v1.StorageHealthCondition:
  required: [status, reason]
  properties:
    status: {enum: [StorageDegraded, StorageUnreachable]}
    reason: {maxLength: 256}
    message: {maxLength: 1024}
storage.v1.CSIStorageCapacity:
  required: [storageClassName]
  properties: {storageClassName: *subdomain, capacity: {format: non-negative-quantity}}
