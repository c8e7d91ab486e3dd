---
apiVersion: apps/v1
kind: Deployment
metadata: {name: api}
spec:
  replicas: 1
  selector: {matchLabels: {app: api}}
  template:
    metadata: {labels: {app: api}}
    spec:
      resources: {limits: {cpu: "1"}}
      containers:
      - name: main
        image: main:1
---
apiVersion: flowcontrol.apiserver.k8s.io/v1beta3
kind: FlowSchema
metadata: {name: mine}
spec: {priorityLevelConfiguration: {name: low}}
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: gpu}
---
apiVersion: extensions/v1beta1
kind: Ingress
metadata: {name: old}
