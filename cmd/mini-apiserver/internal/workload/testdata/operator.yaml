apiVersion: v1
kind: ServiceAccount
metadata: {name: operator}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {LEVEL: debug}
---
apiVersion: v1
kind: Secret
metadata: {name: login}
stringData: {password: $(X_LEVEL)}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: operator}
spec:
  replicas: 0
  selector: {matchLabels: {app: operator}}
  template:
    metadata: {labels: {app: operator}}
    spec:
      serviceAccountName: operator
      containers:
      - name: sidecar
        image: i
        env: [{name: A, valueFrom: {secretKeyRef: {name: login, key: user}}}]
      - name: manager
        image: i
        ports: [{name: webhooks, containerPort: 9443}]
        resources: {limits: {cpu: 500m, memory: 128Mi}}
        envFrom:
        - {prefix: X_, configMapRef: {name: settings}}
        - secretRef: {name: missing, optional: true}
        env:
        - {name: PATH, value: /app}
        - {name: TEXT, value: $(X_LEVEL) $$(X_LEVEL) $(APP)}
        - {name: APP, valueFrom: {fieldRef: {fieldPath: "metadata.labels['app']"}}}
        - {name: NS, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
        - {name: CPU, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
        - {name: MIB, valueFrom: {resourceFieldRef: {resource: requests.memory, divisor: 1Mi}}}
        - {name: PASSWORD, valueFrom: {secretKeyRef: {name: login, key: password}}}
        - {name: ABSENT, valueFrom: {configMapKeyRef: {name: settings, key: other, optional: true}}}
---
apiVersion: v1
kind: Service
metadata: {name: webhooks}
spec:
  selector: {app: operator}
  ports: [{port: 443, targetPort: webhooks}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: operator}
webhooks:
- name: operator.example.com
  clientConfig: {service: {namespace: default, name: webhooks, path: /validate}}
  rules: [{apiGroups: [""], apiVersions: [v1], resources: [limitranges], operations: [CREATE]}]
  admissionReviewVersions: [v1beta1]
  sideEffects: None
