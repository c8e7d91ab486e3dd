# Valid objects that, between them, set every documented field that a client can set.
- path: /api/v1/namespaces
  object:
    metadata: {name: documented, generateName: doc-, labels: {a: b}, annotations: {c: d}}
    spec: {finalizers: [kubernetes]}
    status: {phase: Active}
- path: /api/v1/namespaces/default/pods
  object:
    metadata: {name: documented}
    spec:
      restartPolicy: Never
      terminationGracePeriodSeconds: 5
      activeDeadlineSeconds: 60
      dnsPolicy: Default
      nodeSelector: {disk: fast}
      serviceAccountName: app
      nodeName: worker
      hostNetwork: true
      imagePullSecrets: [{name: pull}]
      volumes:
      - {name: a, hostPath: &hostPath {path: /data}}
      - {name: b, emptyDir: {medium: Memory}}
      - {name: c, gcePersistentDisk: &gce {pdName: disk, fsType: ext4, partition: 1, readOnly: true}}
      - {name: d, awsElasticBlockStore: &aws {volumeID: vol-1, fsType: ext4, partition: 1, readOnly: true}}
      - {name: e, gitRepo: {repository: "https://git.example.test/r", revision: abc}}
      - {name: f, secret: {secretName: s}}
      - {name: g, nfs: &nfs {server: nfs.example.test, path: /export, readOnly: true}}
      - {name: h, iscsi: &iscsi {targetPortal: "192.0.2.1:3260", iqn: "iqn.2001-04.test.example:disk", lun: 1, fsType: xfs, readOnly: true}}
      - {name: i, glusterfs: &gluster {endpoints: gluster, path: vol, readOnly: true}}
      - {name: j, persistentVolumeClaim: {claimName: claim, readOnly: true}}
      - name: k
        rbd: &rbd {monitors: ["192.0.2.1:6789"], image: i, fsType: ext4, pool: p, user: u, keyring: /k, secretRef: {name: s}, readOnly: true}
      containers:
      - name: main
        image: example.test/app:1
        command: [app]
        args: [serve]
        workingDir: /srv
        ports: [{name: http, hostPort: 80, containerPort: 80, protocol: TCP, hostIP: 192.0.2.1}]
        env:
        - {name: A, value: a}
        - {name: B, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: metadata.name}}}
        resources: {limits: {cpu: "1"}, requests: {cpu: 100m}}
        volumeMounts: [{name: a, readOnly: true, mountPath: /a}]
        livenessProbe: {httpGet: &get {path: /, port: 80, host: app.example.test, scheme: HTTP}, initialDelaySeconds: 1, timeoutSeconds: 2}
        readinessProbe: {exec: {command: [check]}}
        lifecycle: {postStart: {exec: {command: [warm]}}, preStop: {httpGet: *get}}
        terminationMessagePath: /end
        imagePullPolicy: Always
        securityContext:
          capabilities: {add: [NET_ADMIN], drop: [KILL]}
          privileged: true
          seLinuxOptions: {user: u, role: r, type: t, level: s0}
          runAsUser: 1000
      - name: side
        image: example.test/side:1
        livenessProbe: {tcpSocket: {port: 80}}
        lifecycle: {preStop: {tcpSocket: {port: 80}}}
    status:
      phase: Running
      conditions: [{type: Ready, status: "True"}]
      message: fine
      reason: Fine
      hostIP: 192.0.2.1
      podIP: 192.0.2.1
      startTime: &time "2015-09-01T00:00:00Z"
      containerStatuses:
      - name: main
        state: {running: {startedAt: *time}}
        lastState: {terminated: {exitCode: 1, signal: 9, reason: Error, message: m, startedAt: *time, finishedAt: *time, containerID: "c://0"}}
        ready: true
        restartCount: 1
        image: example.test/app:1
        imageID: i
        containerID: c://1
      - {name: side, state: {waiting: {reason: Pulling}}}
- path: /api/v1/namespaces/default/podtemplates
  object:
    metadata: {name: documented}
    template: &template {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: app}]}}
- path: /api/v1/namespaces/default/replicationcontrollers
  object:
    metadata: {name: documented}
    spec: {replicas: 2, selector: {app: a}, template: *template}
    status: {replicas: 2, observedGeneration: 1}
- path: /api/v1/namespaces/default/services
  object:
    metadata: {name: documented}
    spec:
      ports: [{name: http, protocol: TCP, port: 80, targetPort: 8080, nodePort: 30080}]
      selector: {app: a}
      clusterIP: 10.0.0.80
      type: LoadBalancer
      deprecatedPublicIPs: [192.0.2.8]
      sessionAffinity: ClientIP
    status: {loadBalancer: {ingress: [{ip: 192.0.2.9, hostname: lb.example.test}]}}
- path: /api/v1/namespaces/default/endpoints
  object:
    metadata: {name: documented}
    subsets:
    - addresses:
      - ip: 192.0.2.1
        targetRef: &pod {kind: Pod, namespace: default, name: p, uid: u, apiVersion: v1, resourceVersion: "1", fieldPath: spec}
      ports: [{name: http, port: 80, protocol: TCP}]
- path: /api/v1/nodes
  object:
    metadata: {name: documented}
    spec: {podCIDR: 10.244.0.0/24, externalID: rack-4, providerID: "cloud://4", unschedulable: true}
    status:
      capacity: {cpu: "2"}
      phase: Running
      conditions: [{type: Ready, status: "True", lastHeartbeatTime: *time, lastTransitionTime: *time, reason: R, message: m}]
      addresses: [{type: InternalIP, address: 192.0.2.1}]
      nodeInfo: {machineID: a, systemUUID: b, bootID: c, kernelVersion: d, osImage: e, containerRuntimeVersion: f, kubeletVersion: g, kubeProxyVersion: h}
- path: /api/v1/namespaces/default/events
  object:
    metadata: {name: documented}
    involvedObject: *pod
    reason: Seen
    message: it was seen
    source: {component: kubelet, host: worker}
    firstTimestamp: *time
    lastTimestamp: *time
    count: 2
- path: /api/v1/namespaces/kube-public/limitranges
  object:
    metadata: {name: documented}
    spec: {limits: [{type: Container, max: {cpu: "2"}, min: {cpu: 1m}, default: {cpu: "1"}, defaultRequest: {cpu: "1"}}]}
- path: /api/v1/namespaces/kube-public/resourcequotas
  object:
    metadata: {name: documented}
    spec: {hard: {pods: "2"}}
    status: {hard: {pods: "2"}, used: {pods: "1"}}
- path: /api/v1/namespaces/default/secrets
  object: {metadata: {name: documented}, data: {k: dg==}, type: example.test/token}
- path: /api/v1/namespaces/default/serviceaccounts
  object: {metadata: {name: documented}, secrets: [{name: s}], imagePullSecrets: [{name: pull}]}
- path: /api/v1/namespaces/default/persistentvolumeclaims
  object:
    metadata: {name: documented}
    spec: {accessModes: &modes [ReadWriteOnce], resources: {requests: &size {storage: 1Gi}}, volumeName: host}
    status: {phase: Bound, accessModes: *modes, capacity: *size}
- path: &volumes /api/v1/persistentvolumes
  object:
    metadata: {name: host}
    spec: {capacity: *size, accessModes: *modes, hostPath: *hostPath, claimRef: {name: documented}, persistentVolumeReclaimPolicy: Recycle}
    status: {phase: Failed, message: m, reason: R}
- {path: *volumes, object: {metadata: {name: gce}, spec: {capacity: *size, accessModes: *modes, gcePersistentDisk: *gce}}}
- {path: *volumes, object: {metadata: {name: aws}, spec: {capacity: *size, accessModes: *modes, awsElasticBlockStore: *aws}}}
- {path: *volumes, object: {metadata: {name: gluster}, spec: {capacity: *size, accessModes: *modes, glusterfs: *gluster}}}
- {path: *volumes, object: {metadata: {name: nfs}, spec: {capacity: *size, accessModes: *modes, nfs: *nfs}}}
- {path: *volumes, object: {metadata: {name: rbd}, spec: {capacity: *size, accessModes: *modes, rbd: *rbd}}}
- {path: *volumes, object: {metadata: {name: iscsi}, spec: {capacity: *size, accessModes: *modes, iscsi: *iscsi}}}
