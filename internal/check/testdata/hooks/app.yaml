---
{apiVersion: batch/v1, kind: Job, metadata: {name: migrate, annotations: {helm.sh/hook: pre-upgrade}}, spec: {template: {spec: {containers: [{name: c, image: "main:2"}], restartPolicy: Never}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: test, annotations: {helm.sh/hook: pre-upgrade}}, spec: {containers: [{name: c, image: "main:1", args: ['2']}]}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: expires}, spec: {ttlSecondsAfterFinished: 60, template: {spec: {containers: [{name: c, image: "main:2"}], restartPolicy: Never}}}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: scratch, annotations: {helm.sh/hook: pre-upgrade}}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: stays, annotations: {helm.sh/hook: pre-upgrade, helm.sh/hook-delete-policy: hook-failed}}, immutable: true, data: {a: '2'}}
