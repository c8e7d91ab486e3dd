storagemigration.v1.StorageVersionMigrationSpec:
  properties: {resource: {required: [resource]}}
