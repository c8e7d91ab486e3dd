---
{apiVersion: batch/v1, kind: CronJob, metadata: {name: backup}, spec: {schedule: '0 * * * *', jobTemplate: {spec: {template: {spec: {containers: [{name: c, image: "main:1", envFrom: [{secretRef: {name: backup}}, {configMapRef: {name: there}}]}], serviceAccountName: backup, restartPolicy: Never}}}}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: asleep}, spec: {replicas: 1, selector: {matchLabels: {a: asleep}}, template: {metadata: {labels: {a: asleep}}, spec: {containers: [{name: c, image: "main:1", envFrom: [{secretRef: {name: asleep}}, {configMapRef: {name: gone}}]}]}}}}
---
{apiVersion: batch/v1, kind: CronJob, metadata: {name: new}, spec: {schedule: '0 * * * *', jobTemplate: {spec: {template: {spec: {containers: [{name: c, image: "main:1", envFrom: [{secretRef: {name: typo}}, {configMapRef: {name: there}}]}], restartPolicy: Never}}}}}}
