# The dump has ConfigMaps, so one that it lacks is missing. It has no Secrets or ServiceAccounts.
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: there, namespace: default, uid: 6d5c2f6e-0000-4000-8000-000000000001}}
---
{apiVersion: batch/v1, kind: CronJob, metadata: {name: backup, namespace: default, uid: 6d5c2f6e-0000-4000-8000-000000000002}, spec: {schedule: '0 * * * *', jobTemplate: {spec: {template: {spec: {containers: [{name: c, image: "main:1", envFrom: [{secretRef: {name: backup}}, {configMapRef: {name: there}}]}], serviceAccountName: backup, restartPolicy: Never}}}}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: asleep, namespace: default, uid: 6d5c2f6e-0000-4000-8000-000000000003}, spec: {replicas: 0, selector: {matchLabels: {a: asleep}}, template: {metadata: {labels: {a: asleep}}, spec: {containers: [{name: c, image: "main:1", envFrom: [{secretRef: {name: asleep}}, {configMapRef: {name: gone}}]}]}}}}
