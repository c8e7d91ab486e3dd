---
apiVersion: apps/v1
kind: Deployment
metadata: {name: api}
spec:
  replicas: 3
  selector: {matchLabels: {app: api}}
  template:
    metadata: {labels: {app: api}}
    spec:
      containers:
      - name: main
        image: main:latest
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  replicas: 2
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      volumes: [{name: tls, secret: {secretName: issued}}, {name: unused, secret: {secretName: absent}}]
      containers:
      - name: main
        image: main:1
        volumeMounts: [{name: tls, mountPath: /tls}]
        env:
        - {name: A, valueFrom: {secretKeyRef: {name: db-credz, key: password}}}
        - {name: B, valueFrom: {configMapKeyRef: {name: shared, key: colour}}}
        - {name: C, valueFrom: {configMapKeyRef: {name: absent, key: any, optional: true}}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec:
      nodeSelector: {pool: gpu}
      serviceAccountName: agent
      containers:
      - name: main
        image: main:1
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: root, namespace: locked}
spec:
  replicas: 1
  selector: {matchLabels: {app: root}}
  template:
    metadata: {labels: {app: root}}
    spec:
      containers:
      - name: main
        image: main:1
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: idle}
spec:
  replicas: 0
  selector: {matchLabels: {app: idle}}
  template:
    metadata: {labels: {app: idle}}
    spec:
      serviceAccountName: absent
      containers:
      - name: main
        image: main:1
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: picky}
spec:
  replicas: 1
  selector: {matchLabels: {app: picky}}
  template:
    metadata: {labels: {app: picky}}
    spec:
      nodeSelector: {pool: gpu}
      containers:
      - name: main
        image: main:1
        resources: {requests: {cpu: "900"}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: report}
spec:
  schedule: 0 3 * * *
  jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: "main:latest"}]}}}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: db}
spec: {secretName: issued}
