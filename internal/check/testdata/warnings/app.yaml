---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: deployment}, spec: {selector: {matchLabels: {a: deployment}}, template: {metadata: {labels: {a: deployment}}, spec: {containers: [{name: c, image: "main:latest"}]}}}}
---
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: statefulset}, spec: {selector: {matchLabels: {a: statefulset}}, template: {metadata: {labels: {a: statefulset}}, spec: {containers: [{name: c, image: "main:latest"}]}}}}
---
{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: daemonset}, spec: {selector: {matchLabels: {a: daemonset}}, template: {metadata: {labels: {a: daemonset}}, spec: {containers: [{name: c, image: "main:latest"}]}}}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: job}, spec: {template: {spec: {containers: [{name: c, image: "main:latest"}], restartPolicy: Never}}}}
---
{apiVersion: batch/v1, kind: CronJob, metadata: {name: cronjob}, spec: {schedule: '0 * * * *', jobTemplate: {spec: {template: {spec: {containers: [{name: c, image: "main:latest"}], restartPolicy: Never}}}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: pod}, spec: {containers: [{name: c, image: "main:latest"}]}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: pinned}, spec: {selector: {matchLabels: {a: pinned}}, template: {metadata: {labels: {a: pinned}}, spec: {containers: [{name: c, image: "main:1"}]}}}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: typo}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [secrets], operations: [CREATE]}]
  validations:
  - {expression: "object.nosuch == 1", message: nope}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: typo}
spec: {policyName: typo, validationActions: [Deny]}
