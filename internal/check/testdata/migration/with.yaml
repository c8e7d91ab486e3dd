---
{apiVersion: policy/v1beta1, kind: PodDisruptionBudget, metadata: {name: web}, spec: {minAvailable: 1}}
---
{apiVersion: flowcontrol.apiserver.k8s.io/v1beta3, kind: FlowSchema, metadata: {name: mine, uid: 6d5c2f6e-0000-4000-8000-000000000002}, spec: {priorityLevelConfiguration: {name: exempt}}}
---
{apiVersion: v1, kind: ComponentStatus, metadata: {name: scheduler}}
---
{apiVersion: metrics.k8s.io/v1beta1, kind: PodMetrics, metadata: {name: newer}}
---
{apiVersion: v1, kind: Pod, metadata: {name: newer, namespace: default, uid: 6d5c2f6e-0000-4000-8000-000000000001}, spec: {containers: [{name: c, image: "main:1"}]}, status: {observedGeneration: 1, conditions: [{type: Ready, status: "True", observedGeneration: 1}]}}
