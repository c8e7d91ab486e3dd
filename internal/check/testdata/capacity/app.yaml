---
apiVersion: apps/v1
kind: Deployment
metadata: {name: first, namespace: team}
spec:
  replicas: 3
  selector: {matchLabels: {app: first}}
  template:
    metadata: {labels: {app: first}}
    spec:
      containers:
      - name: main
        image: main:1
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: second, namespace: team}
spec:
  replicas: 3
  selector: {matchLabels: {app: second}}
  template:
    metadata: {labels: {app: second}}
    spec:
      containers:
      - name: main
        image: main:1
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: gpu}
spec:
  replicas: 1
  selector: {matchLabels: {app: gpu}}
  template:
    metadata: {labels: {app: gpu}}
    spec:
      nodeSelector: {pool: gpu}
      containers:
      - name: main
        image: main:1
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: gp3}
spec:
  replicas: 2
  selector: {matchLabels: {app: gp3}}
  template:
    metadata: {labels: {app: gp3}}
    spec:
      containers:
      - name: main
        image: main:1
  volumeClaimTemplates: [{metadata: {name: data}, spec: {storageClassName: gp3, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: fast}
spec:
  replicas: 2
  selector: {matchLabels: {app: fast}}
  template:
    metadata: {labels: {app: fast}}
    spec:
      containers:
      - name: main
        image: main:1
  volumeClaimTemplates: [{metadata: {name: data}, spec: {storageClassName: fast, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]
