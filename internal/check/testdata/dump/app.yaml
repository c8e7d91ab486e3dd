---
apiVersion: apps/v1
kind: Deployment
metadata: {name: api, namespace: shop}
spec:
  replicas: 1
  selector: {matchLabels: {app: api}}
  template:
    metadata: {labels: {app: api}}
    spec:
      containers:
      - name: main
        image: main:1
        envFrom: [{secretRef: {name: db}}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: frozen, namespace: shop}
data: {a: c}
---
apiVersion: v1
kind: Pod
metadata: {name: new, namespace: shop}
spec:
  serviceAccountName: shop
  containers: [{name: main, image: shop, envFrom: [{secretRef: {name: left-out}}]}]
