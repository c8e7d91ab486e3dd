# The new pods fit only if the old ones are gone.
{apiVersion: v1, kind: ResourceQuota, metadata: {name: few}, spec: {hard: {pods: "3"}}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: migrate, annotations: {helm.sh/hook: pre-upgrade}}, spec: {template: {spec: {containers: [{name: c, image: "main:1"}], restartPolicy: Never}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: test, annotations: {helm.sh/hook: pre-upgrade}}, spec: {containers: [{name: c, image: "main:1", args: ['1']}]}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: expires}, spec: {ttlSecondsAfterFinished: 60, template: {spec: {containers: [{name: c, image: "main:1"}], restartPolicy: Never}}}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: scratch, annotations: {helm.sh/hook: pre-upgrade}}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: stays, annotations: {helm.sh/hook: pre-upgrade, helm.sh/hook-delete-policy: hook-failed}}, immutable: true, data: {a: '1'}}
