---
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {a: x, b: x, c: x}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: written}, spec: {selector: {matchLabels: {a: written}}, template: {metadata: {labels: {a: written}}, spec: {containers: [{name: c, image: "main:1", env: [{name: A, valueFrom: {configMapKeyRef: {name: settings, key: a}}}]}]}}}}
---
{apiVersion: batch/v1, kind: CronJob, metadata: {name: dumped, namespace: default, uid: 6d5c2f6e-0000-4000-8000-000000000001}, spec: {schedule: '0 * * * *', jobTemplate: {spec: {template: {spec: {containers: [{name: c, image: "main:1", env: [{name: A, valueFrom: {configMapKeyRef: {name: settings, key: b}}}]}], restartPolicy: Never}}}}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: updated}, spec: {selector: {matchLabels: {a: updated}}, template: {metadata: {labels: {a: updated}}, spec: {containers: [{name: c, image: "main:1", env: [{name: A, valueFrom: {configMapKeyRef: {name: settings, key: c}}}]}]}}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: broken}, spec: {selector: {matchLabels: {a: broken}}, template: {metadata: {labels: {a: broken}}, spec: {containers: [{name: c, image: "main:1", env: [{name: A, valueFrom: {configMapKeyRef: {name: settings, key: never}}}]}]}}}}
