apiVersion: v1
kind: Node
metadata: {name: small, labels: {pool: general}}
status: {capacity: {cpu: "2", memory: 4Gi, pods: "20"}}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: gp3}
provisioner: ebs.csi.aws.com
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: few, namespace: team}
spec: {hard: {pods: "4"}}
