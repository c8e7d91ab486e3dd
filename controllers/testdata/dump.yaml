# Part of a cluster whose hashes differ from ours. It lacks most of what its objects name.
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: ComponentStatus, metadata: {name: etcd-0}}
- {apiVersion: metrics.k8s.io/v1beta1, kind: NodeMetrics, metadata: {name: up}}
- {apiVersion: example.com/v1, kind: Widget, metadata: {name: undefined, uid: widget}}
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingWebhookConfiguration
  metadata: {name: provider, uid: provider}
  webhooks: [{name: a.b.test, clientConfig: {url: "https://127.0.0.1:1"}, sideEffects: None, admissionReviewVersions: [v1]}]
- apiVersion: v1
  kind: Node
  metadata: {name: up, uid: up}
  status: {conditions: [{type: Ready, status: "True"}]}
- apiVersion: v1
  kind: Node
  metadata: {name: down, uid: down}
  status: {conditions: [{type: Ready, status: Unknown}]}
- apiVersion: coordination.k8s.io/v1
  kind: Lease
  metadata: {name: up, namespace: kube-node-lease, uid: lease}
  spec: {leaseDurationSeconds: 40, renewTime: "1999-01-02T03:04:05.000000Z"}

- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web, uid: web, generation: 1}
  spec:
    replicas: 2
    selector: {matchLabels: {app: web}}
    template:
      metadata: {labels: {app: web}}
      spec: &web
        nodeName: absent
        nodeSelector: {pool: web}
        serviceAccountName: web
        priorityClassName: high
        volumes: [{name: settings, configMap: {name: settings}}]
        containers: [{name: c, image: web, envFrom: [{secretRef: {name: password}}], resources: {requests: {cpu: 20}}}]
  status:
    observedGeneration: 1
    replicas: 2
    updatedReplicas: 2
    conditions:
    - {type: Progressing, status: "True", reason: NewReplicaSetAvailable, message: ReplicaSet "web-abc" has successfully progressed.}
- apiVersion: v1
  kind: Pod
  metadata:
    name: web-abc-1
    uid: web-1
    labels: &webLabels {app: web, pod-template-hash: abc}
    ownerReferences: &webOwner [{apiVersion: apps/v1, kind: ReplicaSet, name: web-abc, uid: web-abc, controller: true}]
  spec: *web
  status: &running {phase: Running, podIP: 10.1.0.1}
- apiVersion: v1
  kind: Pod
  metadata: {name: web-abc-2, uid: web-2, labels: *webLabels, ownerReferences: *webOwner}
  spec: *web
  status: *running
- apiVersion: autoscaling/v2
  kind: HorizontalPodAutoscaler
  metadata: {name: web, uid: hpa}
  spec: {maxReplicas: 5, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}

- apiVersion: apps/v1
  kind: StatefulSet
  metadata: {name: db, uid: db, generation: 3}
  spec:
    selector: {matchLabels: {app: db}}
    template: {metadata: {labels: {app: db}}, spec: {containers: &containers [{name: c, image: a}]}}
  status: {observedGeneration: 3, replicas: 1, currentRevision: db-abc, updateRevision: db-abc}
- apiVersion: v1
  kind: Pod
  metadata:
    name: db-0
    uid: db-0
    labels: {app: db, controller-revision-hash: db-abc, statefulset.kubernetes.io/pod-name: db-0}
    ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: db, uid: db, controller: true}]
  spec: &onUp {nodeName: up, containers: *containers}
  status: *running
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata: {name: data, uid: data, annotations: {pv.kubernetes.io/bind-completed: "yes"}}
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, storageClassName: gp3, volumeName: absent}
  status: {phase: Bound}

- apiVersion: batch/v1
  kind: Job
  metadata: {name: backup, uid: backup}
  spec:
    manualSelector: true
    selector: {matchLabels: {app: backup}}
    template: {metadata: {labels: {app: backup}}, spec: {restartPolicy: Never, containers: *containers}}
- apiVersion: v1
  kind: Pod
  metadata:
    name: backup-1
    uid: backup-1
    labels: {app: backup}
    ownerReferences: [{apiVersion: batch/v1, kind: Job, name: backup, uid: backup, controller: true}]
  spec: {nodeName: up, restartPolicy: Never, containers: *containers}
  status: *running

- apiVersion: v1
  kind: Pod
  metadata:
    name: kafka-0
    uid: kafka-0
    labels: {app: kafka}
    ownerReferences: [{apiVersion: example.com/v1, kind: PodSet, name: kafka, uid: kafka, controller: true}]
  spec: *onUp
  status: *running
- apiVersion: policy/v1
  kind: PodDisruptionBudget
  metadata: {name: kafka, uid: budget}
  spec: {maxUnavailable: 2, selector: {matchLabels: {app: kafka}}}
  status: {expectedPods: 2}

- apiVersion: v1
  kind: Pod
  metadata: {name: sick, uid: sick, ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: later, uid: later}]}
  spec: *onUp
  status: {phase: Running, conditions: [{type: ContainersReady, status: "False"}]}
- apiVersion: v1
  kind: Secret
  metadata:
    name: token
    uid: token
    annotations: {kubernetes.io/service-account.name: web, kubernetes.io/service-account.uid: account}
  type: kubernetes.io/service-account-token
