---
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: slow}, spec: {replicas: 2, minReadySeconds: 30, selector: {matchLabels: {a: slow}}, template: {metadata: {labels: {a: slow}}, spec: {containers: [{name: c, image: "main:latest"}]}}}}
---
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: manual}, spec: {updateStrategy: {type: OnDelete}, selector: {matchLabels: {a: manual}}, template: {metadata: {labels: {a: manual}}, spec: {containers: [{name: c, image: "main:latest"}]}}}}
---
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: unready}, spec: {replicas: 2, selector: {matchLabels: {a: unready}}, template: {metadata: {labels: {a: unready}, annotations: {mini-apiserver.io/ready: "false"}}, spec: {containers: [{name: c, image: "main:latest"}]}}}}
---
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: fine}, spec: {replicas: 2, volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}], selector: {matchLabels: {a: fine}}, template: {metadata: {labels: {a: fine}}, spec: {containers: [{name: c, image: "main:2", volumeMounts: [{name: data, mountPath: /data}]}]}}}}
---
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: many, namespace: team}, spec: {replicas: 3, minReadySeconds: 30, selector: {matchLabels: {a: many}}, template: {metadata: {labels: {a: many}}, spec: {containers: [{name: c, image: "main:1"}]}}}}
