---
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: classless}, spec: {volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}], selector: {matchLabels: {a: classless}}, template: {metadata: {labels: {a: classless}}, spec: {containers: [{name: c, image: "main:1"}]}}}}
---
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: standard}, spec: {volumeClaimTemplates: [{metadata: {name: data}, spec: {storageClassName: standard, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}], selector: {matchLabels: {a: standard}}, template: {metadata: {labels: {a: standard}}, spec: {containers: [{name: c, image: "main:1"}]}}}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: unused}, spec: {storageClassName: typo, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: used}, spec: {storageClassName: typo, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: user}, spec: {selector: {matchLabels: {a: user}}, template: {metadata: {labels: {a: user}}, spec: {containers: [{name: c, image: "main:1"}], volumes: [{name: data, persistentVolumeClaim: {claimName: used}}]}}}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: waits}, spec: {storageClassName: late, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: bound}, spec: {storageClassName: gp3, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
---
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: own}, provisioner: ebs.csi.aws.com}
---
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: own}, spec: {volumeClaimTemplates: [{metadata: {name: data}, spec: {storageClassName: own, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}], selector: {matchLabels: {a: own}}, template: {metadata: {labels: {a: own}}, spec: {containers: [{name: c, image: "main:1"}]}}}}
