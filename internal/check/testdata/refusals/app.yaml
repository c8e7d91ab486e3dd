---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: "two"
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
      - name: main
        image: main:1
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: api}
spec:
  replicas: -1
  selector: {matchLabels: {app: api}}
  template:
    metadata: {labels: {app: api}}
    spec:
      containers:
      - name: main
        image: main:1
        ports: [{containerPort: 70000, prtocol: TCP}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: user}
spec:
  replicas: 1
  selector: {matchLabels: {app: user}}
  template:
    metadata: {labels: {app: user}}
    spec:
      containers:
      - name: main
        image: main:1
        envFrom: [{configMapRef: {name: settings}}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data:
  a b: c
---
kind: Widget
apiVersion: example.com/v1
metadata: {name: w}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: twice}
data: {a: b}
data: {a: c}
---
apiVersion: v1
 kind: Service
---
apiVersion: batch/v1
kind: Job
metadata: {generateName: migrate-}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: main:1}]}}}
