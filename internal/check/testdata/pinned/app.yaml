---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: lost}, spec: {selector: {matchLabels: {a: lost}}, template: {metadata: {labels: {a: lost}}, spec: {containers: [{name: c, image: "main:1"}], nodeName: nosuch}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: lost}, spec: {containers: [{name: c, image: "main:1"}], nodeName: nosuch}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: pinned}, spec: {template: {spec: {containers: [{name: c, image: "main:1", resources: {requests: {cpu: 64}}}], nodeName: worker, restartPolicy: Never}}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: pinned}, spec: {selector: {matchLabels: {a: pinned}}, template: {metadata: {labels: {a: pinned}}, spec: {containers: [{name: c, image: "main:1", resources: {requests: {cpu: 64}}}], nodeName: worker}}}}
---
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: pinned}, spec: {selector: {matchLabels: {a: pinned}}, template: {metadata: {labels: {a: pinned}}, spec: {containers: [{name: c, image: "main:1", resources: {requests: {cpu: 64}}}], nodeName: worker}}}}
---
{apiVersion: batch/v1, kind: CronJob, metadata: {name: pinned}, spec: {schedule: '0 * * * *', jobTemplate: {spec: {template: {spec: {containers: [{name: c, image: "main:1", resources: {requests: {cpu: 64}}}], nodeName: worker, restartPolicy: Never}}}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: pinned}, spec: {containers: [{name: c, image: "main:1", resources: {requests: {cpu: 64}}}], nodeName: worker}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: fits}, spec: {selector: {matchLabels: {a: fits}}, template: {metadata: {labels: {a: fits}}, spec: {containers: [{name: c, image: "main:1"}], nodeName: worker}}}}
