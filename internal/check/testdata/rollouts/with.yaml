---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: p}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}]
  validations:
  - {expression: "object.spec.containers.all(c, !c.image.endsWith(':latest'))", message: nope}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: p}
spec: {policyName: p, validationActions: [Deny]}
---
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: slow}, spec: {replicas: 2, minReadySeconds: 30, selector: {matchLabels: {a: slow}}, template: {metadata: {labels: {a: slow}}, spec: {containers: [{name: c, image: "main:1"}]}}}}
---
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: manual}, spec: {updateStrategy: {type: OnDelete}, selector: {matchLabels: {a: manual}}, template: {metadata: {labels: {a: manual}}, spec: {containers: [{name: c, image: "main:1"}]}}}}
---
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: unready}, spec: {replicas: 2, selector: {matchLabels: {a: unready}}, template: {metadata: {labels: {a: unready}, annotations: {mini-apiserver.io/ready: "false"}}, spec: {containers: [{name: c, image: "main:1"}]}}}}
---
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: fine}, spec: {replicas: 2, volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}], selector: {matchLabels: {a: fine}}, template: {metadata: {labels: {a: fine}}, spec: {containers: [{name: c, image: "main:1", volumeMounts: [{name: data, mountPath: /data}]}]}}}}
---
{apiVersion: v1, kind: ResourceQuota, metadata: {name: few, namespace: team}, spec: {hard: {pods: "2"}}}
