# Volume sources, PersistentVolumes and their claims.

x-label: &label {format: dns-label}
x-subdomain: &subdomain {format: dns-subdomain}
x-mode: &mode {minimum: 0, maximum: 511, description: "must be a number between 0 and 0777 (octal), both inclusive"}
x-user: &user {minimum: 0, maximum: 2147483647}
x-byte: &byte {minimum: 0, maximum: 255}
x-file: &file {format: relative-path, not: {pattern: '^\.\.'}}
x-files: &files {properties: {defaultMode: *mode, defaultUser: *user}}
x-named: &named {required: [name]}
x-placed: &placed {required: [name, namespace]}
x-secret: &secret {required: [name, namespace], properties: {name: *subdomain, namespace: *label}}
x-driver: &driver {format: k8s-long-name-caseless, maxLength: 63}
x-iqn: &iqn
  pattern: '^(iqn(.*iqn)?\.\d{4}-\d{2}\.[[:alnum:].-]+:[^,;*&$|\s]+|eui.[[:alnum:]]{16}|naa.[[:alnum:]]{32})$'
  description: must be a name in the iqn, eui or naa format

core.v1.Volume:
  required: [name]
  properties: {name: *label}

# Files made from API objects

core.v1.KeyToPath:
  required: [key, path]
  properties: {path: *file, mode: *mode, user: *user}
core.v1.SecretVolumeSource: {<<: *files, required: [secretName]}
core.v1.ConfigMapVolumeSource: {<<: *files, required: [name]}
core.v1.DownwardAPIVolumeSource: *files
core.v1.DownwardAPIVolumeFile:
  properties: {mode: *mode, user: *user}
core.v1.ProjectedVolumeSource: *files
core.v1.SecretProjection: *named
core.v1.ConfigMapProjection: *named
core.v1.ServiceAccountTokenProjection:
  properties: {expirationSeconds: {minimum: 600, maximum: 4294967296}, user: *user}
core.v1.ClusterTrustBundleProjection:
  required: [path]
  properties: {path: *file, name: {minLength: 1}, signerName: {format: domain-prefixed-path}, user: *user}
core.v1.PodCertificateProjection:
  required: [signerName, keyType]
  properties:
    signerName: {format: domain-prefixed-path}
    keyType: {enum: [RSA3072, RSA4096, ECDSAP256, ECDSAP384, ECDSAP521, ED25519]}
    maxExpirationSeconds: {minimum: 3600, maximum: 7862400}
    credentialBundlePath: *file
    keyPath: *file
    certificateChainPath: *file
    userAnnotations: {propertyNames: {format: prefixed-name}}
    user: *user

# On the node

core.v1.EmptyDirVolumeSource:
  properties: {sizeLimit: {format: non-negative-quantity}, mode: {minimum: 0, maximum: 1023}}
core.v1.HostPathVolumeSource:
  required: [path]
  properties:
    path: {format: no-backsteps}
    type: {enum: ["", BlockDevice, CharDevice, Directory, DirectoryOrCreate, File, FileOrCreate, Socket]}
core.v1.LocalVolumeSource:
  required: [path]
  properties: {path: {format: no-backsteps}}
core.v1.GitRepoVolumeSource:
  required: [repository]
  properties: {directory: {format: relative-path}}
core.v1.ImageVolumeSource:
  properties: {pullPolicy: {enum: [Always, IfNotPresent, Never]}}

# Drivers

core.v1.CSIVolumeSource:
  required: [driver]
  properties: {driver: *driver, nodePublishSecretRef: {required: [name], properties: {name: *subdomain}}}
core.v1.CSIPersistentVolumeSource:
  required: [driver, volumeHandle]
  properties:
    driver: *driver
    controllerPublishSecretRef: *secret
    controllerExpandSecretRef: *secret
    nodePublishSecretRef: *secret
    nodeExpandSecretRef: *secret
core.v1.FlexVolumeSource: &flex
  required: [driver]
  properties:
    options:
      propertyNames:
        not: {pattern: '(?i)^([^/]*\.)?(kubernetes|k8s)\.io(/|$)'}
        description: kubernetes.io and k8s.io namespaces are reserved
core.v1.FlexPersistentVolumeSource: *flex

# Network storage

core.v1.NFSVolumeSource:
  required: [server, path]
  properties: {path: {pattern: ^/, description: must be an absolute path}}
core.v1.ISCSIVolumeSource: &iscsi
  required: [targetPortal, iqn]
  properties: {iqn: *iqn, initiatorName: *iqn, lun: *byte}
  if:
    anyOf: [{required: [chapAuthDiscovery]}, {required: [chapAuthSession]}]
  then: {required: [secretRef]}
core.v1.ISCSIPersistentVolumeSource:
  <<: *iscsi
  allOf: [{properties: {secretRef: *named}}]
core.v1.FCVolumeSource:
  properties: {lun: *byte}
core.v1.GlusterfsVolumeSource: {required: [endpoints, path]}
core.v1.GlusterfsPersistentVolumeSource:
  required: [endpoints, path]
  properties: {endpointsNamespace: *label}
core.v1.RBDVolumeSource: {required: [monitors, image]}
core.v1.RBDPersistentVolumeSource: {required: [monitors, image]}
core.v1.CephFSVolumeSource: {required: [monitors]}
core.v1.CephFSPersistentVolumeSource: {required: [monitors]}
core.v1.FlockerVolumeSource:
  properties: {datasetName: {pattern: '^[^/]*$', description: "must not contain '/'"}}
core.v1.QuobyteVolumeSource:
  required: [registry, volume]
  properties:
    registry:
      pattern: '^(\[[^],]*\]|[^:,]*):[^:,]*(,(\[[^],]*\]|[^:,]*):[^:,]*)*$'
      description: must be host:port pairs, separated by commas
    tenant: {maxLength: 64}
core.v1.PortworxVolumeSource: {required: [volumeID]}
core.v1.ScaleIOVolumeSource: {required: [gateway, system, volumeName]}
core.v1.ScaleIOPersistentVolumeSource: {required: [gateway, system, volumeName]}
core.v1.StorageOSVolumeSource:
  required: [volumeName]
  properties: {volumeName: *label, volumeNamespace: *label, secretRef: *named}
core.v1.StorageOSPersistentVolumeSource:
  required: [volumeName]
  properties: {volumeName: *label, volumeNamespace: *label, secretRef: *placed}

# Cloud disks

core.v1.GCEPersistentDiskVolumeSource:
  required: [pdName]
  properties: {partition: *byte}
core.v1.AWSElasticBlockStoreVolumeSource:
  required: [volumeID]
  properties: {partition: *byte}
core.v1.CinderVolumeSource:
  required: [volumeID]
  properties: {secretRef: *named}
core.v1.CinderPersistentVolumeSource:
  required: [volumeID]
  properties: {secretRef: *placed}
core.v1.AzureFileVolumeSource: {required: [secretName, shareName]}
core.v1.AzureFilePersistentVolumeSource:
  required: [secretName, shareName]
  properties: {secretNamespace: {minLength: 1}}
core.v1.AzureDiskVolumeSource:
  required: [diskName, diskURI]
  properties:
    cachingMode: {enum: [None, ReadOnly, ReadWrite]}
    kind: {enum: [Dedicated, Managed, Shared]}
  if: {properties: {kind: {const: Managed}}}
  then: {properties: {diskURI: {pattern: ^/subscriptions/}}}
  else: {properties: {diskURI: {pattern: '^https://'}}}
core.v1.VsphereVirtualDiskVolumeSource: {required: [volumePath]}
core.v1.PhotonPersistentDiskVolumeSource: {required: [pdID]}

# Volumes and claims

core.v1.PersistentVolumeSpec:
  required: [accessModes]
  properties:
    persistentVolumeReclaimPolicy: {enum: [Delete, Recycle, Retain]}
    storageClassName: *subdomain
    volumeAttributesClassName: *subdomain
    volumeMode: &volume-mode {enum: [Block, Filesystem]}
core.v1.VolumeNodeAffinity: {required: [required]}
core.v1.PersistentVolumeClaimVolumeSource: {required: [claimName]}
core.v1.EphemeralVolumeSource: {required: [volumeClaimTemplate]}
core.v1.PersistentVolumeClaimSpec:
  required: [accessModes]
  properties:
    storageClassName: &class {if: {minLength: 1}, then: *subdomain}
    volumeAttributesClassName: *class
    volumeMode: *volume-mode
    dataSource: {required: [kind, name]}
    dataSourceRef: {required: [kind, name], properties: {namespace: {if: {minLength: 1}, then: *label}}}
core.v1.PersistentVolumeClaimStatus:
  properties:
    capacity: {additionalProperties: {format: non-negative-quantity}}
    allocatedResources: {additionalProperties: {format: non-negative-quantity}}
    allocatedResourceStatuses:
      additionalProperties:
        enum: [ControllerResizeInProgress, ControllerResizeInfeasible, NodeResizePending, NodeResizeInProgress, NodeResizeInfeasible]
core.v1.VolumeHealthStatus: {enforce: markers}
core.v1.VolumeHealthCondition:
  required: [status, reason]
  properties: {status: {enum: [DataLoss, Degraded, Inaccessible]}, reason: {maxLength: 256}, message: {maxLength: 1024}}
