apiVersion: v1
kind: List
items:
- apiVersion: v1
  kind: ConfigMap
  metadata: {name: frozen, namespace: shop, uid: 6d5c2f6e-0000-4000-8000-000000000001, resourceVersion: "812"}
  immutable: true
  data: {a: b}
- apiVersion: v1
  kind: Secret
  metadata: {name: db, namespace: shop, uid: 6d5c2f6e-0000-4000-8000-000000000002}
---
# A running pod had its Secret and its ServiceAccount, though the dump lacks them.
apiVersion: v1
kind: Pod
metadata: {name: old, namespace: shop, uid: 7c1f0a52-0000-4000-8000-000000000001}
spec:
  nodeName: worker-1
  serviceAccountName: shop
  containers: [{name: main, image: shop, envFrom: [{secretRef: {name: left-out}}]}]
status: {phase: Running}
