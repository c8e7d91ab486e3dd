---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: deployment}, spec: {selector: {matchLabels: {a: deployment}}, template: {metadata: {labels: {a: deployment}}, spec: {containers: [{name: c, image: "main:1"}]}}}}
---
{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: replicaset}, spec: {selector: {matchLabels: {a: replicaset}}, template: {metadata: {labels: {a: replicaset}}, spec: {containers: [{name: c, image: "main:1"}]}}}}
---
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: statefulset}, spec: {selector: {matchLabels: {a: statefulset}}, template: {metadata: {labels: {a: statefulset}}, spec: {containers: [{name: c, image: "main:1"}]}}}}
---
{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: daemonset}, spec: {selector: {matchLabels: {a: daemonset}}, template: {metadata: {labels: {a: daemonset}}, spec: {containers: [{name: c, image: "main:1"}]}}}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: job}, spec: {template: {spec: {containers: [{name: c, image: "main:1"}], restartPolicy: Never}}}}
---
{apiVersion: batch/v1, kind: CronJob, metadata: {name: cronjob}, spec: {schedule: '0 * * * *', jobTemplate: {spec: {template: {spec: {containers: [{name: c, image: "main:1"}], restartPolicy: Never}}}}}}
---
{apiVersion: v1, kind: ReplicationController, metadata: {name: rc}, spec: {template: {metadata: {labels: {a: rc}}, spec: {containers: [{name: c, image: "main:1"}]}}}}
