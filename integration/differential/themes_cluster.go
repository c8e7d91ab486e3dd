package main

import (
	"crypto/ed25519"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"slices"
)

func (g generator) createService() step {
	return create("services", "{metadata: {name: a, labels: {tier: t}}, spec: {%s, %s}}", g.serviceSpec(),
		oneOf(g, "type: ClusterIP", "clusterIP: None"))
}

func (g generator) serviceSpec() string {
	return fmt.Sprintf("selector: %s, publishNotReadyAddresses: %t, ports: [{port: 80, targetPort: %s}]",
		oneOf(g, "{app: a}", "{app: a}", "{app: a}", "null"), oneOf(g, false, false, true), oneOf(g, "80", "8080", "web"))
}

func (g generator) servicePod() step {
	return create("pods", `{metadata: {name: p%d, labels: {app: a}}, spec: {nodeName: $NS-0, %s,
	  containers: [{name: c, image: "app:1", ports: [{name: web, containerPort: %d}]}]}}`,
		g.IntN(4), oneOf(g, "hostname: h, subdomain: a", "restartPolicy: Never"), oneOf(g, 81, 82))
}

func (g generator) serviceStart() []step {
	zone := patch("nodes/$NS-0", "{metadata: {labels: {topology.kubernetes.io/zone: %s}}}", oneOf(g, "z", "null"))
	return []step{createNode(0), zone, g.servicePod(), g.servicePod(), runKubelet(9), g.createService()}
}

func (g generator) serviceSteps() []step {
	addresses := fmt.Sprintf("subsets: [{%s: [{ip: 10.2.0.%d}], ports: [{port: 80}]}]",
		oneOf(g, "addresses", "notReadyAddresses"), 1+g.IntN(2))
	return append(g.podSteps(),
		g.servicePod(), g.createService(),
		patch("services/a", "{spec: {%s}}", g.serviceSpec()),
		oneOf(g,
			patch("services/a", "{metadata: {labels: {tier: %s}}}", oneOf(g, "u", "null")),
			patch("services/a", "{spec: {trafficDistribution: PreferClose}}"),
			patch("services/a", "{spec: {type: ExternalName, externalName: a.example}}")),
		oneOf(g,
			g.any("endpointslices").patch("{%s}", oneOf(g, "endpoints: []", "metadata: {labels: {tier: v}}",
				"metadata: {ownerReferences: null}", "metadata: {annotations: {note: n}}")),
			g.any("endpoints").patch("{%s}", oneOf(g, "subsets: []", "metadata: {labels: {tier: v}}",
				"metadata: {labels: {endpointslice.kubernetes.io/skip-mirror: 'true'}}"))),
		create("endpoints", "{metadata: {name: a}, %s}", addresses),
		oneOf(g, g.deletionSteps("services", "services", "endpoints", "endpointslices")...))
}

// createPV gives each volume a size of its own, so that one is the best fit.
func (g generator) createPV() step {
	n := g.IntN(3)
	return create("persistentvolumes", `{metadata: {name: $NS-v%d}, spec: {storageClassName: $NS,
	  capacity: {storage: %dGi}, accessModes: [ReadWriteOnce], %s, %s}}`, n, n+1,
		oneOf(g, "csi: {driver: example.com, volumeHandle: $NS}", "nfs: {server: nfs.example, path: /}"),
		oneOf(g, "persistentVolumeReclaimPolicy: Retain", "persistentVolumeReclaimPolicy: Delete", "volumeMode: Block",
			"claimRef: {namespace: $NS, name: c0}",
			"nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: $NS, operator: In, values: [z1]}]}]}}"))
}

func (g generator) createPVC() step {
	return create("persistentvolumeclaims", `{metadata: {name: c%d}, spec: {storageClassName: $NS,
	  accessModes: [ReadWriteOnce], resources: {requests: {storage: %dGi}}, volumeName: %q}}`,
		g.IntN(2), 1+g.IntN(2), oneOf(g, "", "", "", "$NS-v1"))
}

func (g generator) createStorageClass() step {
	return create("storageclasses", `{metadata: {name: $NS}, allowVolumeExpansion: true,
	  provisioner: %s, volumeBindingMode: %s}`,
		oneOf(g, "kubernetes.io/no-provisioner", "example.com"), oneOf(g, "Immediate", "WaitForFirstConsumer"))
}

func (g generator) volumeStart() []step {
	return []step{createNode(0), g.createStorageClass(), g.createPV(), g.createPVC()}
}

func (g generator) volumeSteps() []step {
	pod := createPod(fmt.Sprint("p", g.IntN(2)), onNode(0)+", volumes: [{name: v, "+oneOf(g,
		"persistentVolumeClaim: {claimName: c0}", "persistentVolumeClaim: {claimName: c1}",
		"ephemeral: {volumeClaimTemplate: {spec: {storageClassName: $NS, "+pvcSpec+"}}}")+"}]")
	return append(g.deletionSteps("persistentvolumeclaims", "persistentvolumes", "pods"),
		g.createPV(), g.createPVC(), pod, pod, runKubelet(9), g.any("pods").exit(0),
		oneOf(g,
			g.any("persistentvolumes").patch("{spec: {claimRef: %s}}", oneOf(g, "null", "{uid: null}")),
			g.any("persistentvolumes", "persistentvolumeclaims").patch("{metadata: {finalizers: null}}")),
		oneOf(g,
			g.any("persistentvolumeclaims").patch("{spec: {resources: {requests: {storage: 5Gi}}}}"),
			g.any("storageclasses").delete("Background"), g.createStorageClass()))
}

// priorityClasses is also the number of pods in a scheduling scenario: each has its own priority, which settles
// their order in the queue and as victims.
const priorityClasses = 8

func (g generator) schedulingStart() []step {
	return []step{createNode(0), createNode(1), g.constrainedPod(), g.constrainedPod()}
}

func (g generator) constrainedPod() step {
	peers := fmt.Sprintf("labelSelector: {matchLabels: {app: %s}}, topologyKey: $NS", oneOf(g, "a", "b"))
	constraint := oneOf(g,
		"tolerations: [{key: k, operator: Exists}]", "schedulingGates: []", "schedulingGates: [{name: wait}]",
		"affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{"+peers+"}]}}",
		"affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{"+peers+"}]}}",
		"topologySpreadConstraints: [{maxSkew: 1, whenUnsatisfiable: DoNotSchedule, nodeAffinityPolicy: Ignore, "+peers+"}]")
	return create("pods", `{metadata: {name: p%d, labels: {app: %s}}, spec: {priorityClassName: p%[1]d, %[3]s, %s,
	  containers: [{name: c, image: "app:1", resources: {requests: {cpu: "%d"}}, ports: [%s]}]}}`,
		g.IntN(priorityClasses), oneOf(g, "a", "b"), onNode(g.IntN(2)), constraint, g.IntN(4),
		oneOf(g, "", "", "", "{containerPort: 80, hostPort: 80}"))
}

func (g generator) schedulingSteps() []step {
	pod := g.any("pods")
	return []step{
		g.constrainedPod(), g.constrainedPod(), g.constrainedPod(), g.constrainedPod(), runKubelet(9), runKubelet(9),
		oneOf(g, append(g.deletionSteps("pods"), pod.exit(0))...),
		oneOf(g, g.taintSteps()...),
		oneOf(g,
			patch(fmt.Sprint("pods/p", g.IntN(priorityClasses)), "{spec: {schedulingGates: null}}"),
			g.any("nodes").patch("{spec: {unschedulable: %t}}", oneOf(g, true, false)),
			create("poddisruptionbudgets", "{metadata: {name: a}, spec: {minAvailable: 2, %s}}", selector)),
	}
}

func (g generator) nodeStart() []step {
	return []step{createNode(0), g.createReplicaSet(), g.tolerantPod(), runKubelet(9)}
}

func (g generator) tolerantPod() step {
	return createPod(fmt.Sprint("p", g.IntN(3)), "nodeName: $NS-0, tolerations: ["+oneOf(g, "", "{operator: Exists}",
		"{operator: Exists, effect: NoExecute, tolerationSeconds: 0}", "{key: k, operator: Exists}")+"]")
}

func (g generator) nodeSteps() []step {
	node := g.any("nodes")
	const condition = `{status: {conditions: [{type: %s, status: "%s"}]}}`
	return slices.Concat(g.taintSteps(), []step{
		g.tolerantPod(), runKubelet(9), createNode(0),
		node.patchAt("/status", condition, "Ready", oneOf(g, "True", "False", "Unknown")),
		node.patchAt("/status", condition, oneOf(g, "MemoryPressure", "DiskPressure"), oneOf(g, "True", "False")),
		oneOf(g,
			node.patch("{spec: {unschedulable: %t}}", oneOf(g, true, false)),
			node.patch("{spec: {taints: [{key: node.kubernetes.io/out-of-service, effect: NoExecute}]}}"),
			node.patch("{metadata: {labels: {kubernetes.io/os: %s}}}", oneOf(g, "linux", "windows"))),
		oneOf(g, g.deletionSteps("nodes", "pods")...),
	})
}

func (g generator) quotaStart() []step {
	return []step{
		createNode(0),
		create("resourcequotas", "{metadata: {name: a}, spec: {%s}}", oneOf(g,
			`hard: {pods: "2"}, scopes: [`+oneOf(g, "BestEffort", "NotBestEffort", "NotTerminating")+"]",
			`hard: {pods: "3", count/pods: "9", configmaps: "3", services: "1", count/replicasets.apps: "1",
			  requests.storage: 2Gi}`)),
		create("deployments", "{metadata: {name: a}, spec: {%s}}", g.replicaSet()),
	}
}

func (g generator) quotaSteps() []step {
	return append(g.podSteps()[2:6],
		g.scale("deployments"), g.setImage("deployments"), g.createPVC(),
		create("configmaps", "{metadata: {name: c%d}}", g.IntN(3)),
		create("services", "{metadata: {name: s%d}, spec: {ports: [{port: 80}]}}", g.IntN(2)),
		patch("resourcequotas/a", `{spec: {hard: {pods: "%d"}}}`, g.IntN(5)),
		oneOf(g, g.deletionSteps("services", "persistentvolumeclaims", "resourcequotas")...))
}

func (g generator) ownershipStart() []step {
	return []step{create("secrets", "{metadata: {name: s0}}"), g.dependent(), g.dependent(), g.dependent()}
}

func (g generator) dependent() step {
	return g.any("secrets").own(oneOf(g, "", "", "kind: ConfigMap", "blockOwnerDeletion: false", g.referenceChanges()),
		"secrets", fmt.Sprintf("{metadata: {name: s%d, ownerReferences: [$OWNER]}}", 1+g.IntN(5)))
}

func (g generator) ownershipSteps() []step {
	const role = "{metadata: {name: $NS, ownerReferences: [$OWNER]}}"
	return append(g.deletionSteps("secrets", "secrets", "secrets", "clusterroles"),
		g.dependent(), g.dependent(), create("secrets", "{metadata: {name: s0}}"),
		// A second owner, a cycle, and owners and dependents that have no namespace.
		g.any("secrets", "clusterroles").own("controller: false", fmt.Sprint("secrets/s", g.IntN(4)), ownedBy),
		oneOf(g, create("clusterroles", "{metadata: {name: $NS}}"), g.any("secrets").own("", "clusterroles", role)),
		g.any("secrets").patch(`{metadata: {ownerReferences: [{apiVersion: v1, kind: Secret, name: gone, uid: "1"}]}}`))
}

func (g generator) accountStart() []step {
	return []step{create("serviceaccounts", "{metadata: {name: a}}"), g.createCSR()}
}

func (g generator) createCSR() step {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	subject := pkix.Name{CommonName: "system:node:n", Organization: []string{oneOf(g, "system:nodes", "others")}}
	der, _ := x509.CreateCertificateRequest(nil, &x509.CertificateRequest{Subject: subject}, key) // the input is sound
	request := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der})
	return create("certificatesigningrequests", `{metadata: {name: $NS-r%d}, spec: {signerName: %s,
	  usages: [digital signature, %s], request: %s}}`, g.IntN(3),
		oneOf(g, "kubernetes.io/kube-apiserver-client", "kubernetes.io/kubelet-serving", "example.com/signer"),
		oneOf(g, "client auth", "client auth", "server auth"), base64.StdEncoding.EncodeToString(request))
}

func (g generator) accountSteps() []step {
	return append(g.deletionSteps("serviceaccounts", "serviceaccounts", "secrets", "configmaps", "namespaces"),
		g.createCSR(),
		g.any("certificatesigningrequests").patchAt("/approval", `{status: {conditions: [{type: %s, status: "True"}]}}`,
			oneOf(g, "Approved", "Approved", "Denied")),
		create("secrets", `{metadata: {name: t%d, annotations: {kubernetes.io/service-account.name: %s}},
		  type: kubernetes.io/service-account-token}`, g.IntN(2), oneOf(g, "a", "default", "none")),
		patch("configmaps/kube-root-ca.crt", "{data: {%s}}", oneOf(g, "ca.crt: null", "more: text")))
}

// The Service of the APIService never has an endpoint, so the real server has no address to call.
func (g generator) extensionStart() []step {
	return []step{
		create("apiservices", `{metadata: {name: v1.$NS-api.example.com}, spec: {group: $NS-api.example.com, version: v1,
		  groupPriorityMinimum: 1, versionPriority: 1, service: {namespace: $NS, name: api, port: 443}}}`),
		create("validatingadmissionpolicies", "{metadata: {name: $NS}, spec: {%s}}", g.policySpec()),
		create("clusterroles", `{metadata: {name: $NS},
		  aggregationRule: {clusterRoleSelectors: [{matchLabels: {$NS: a}}]}}`),
	}
}

func (g generator) policySpec() string {
	return fmt.Sprintf(`validations: [{expression: %q}], matchConstraints: {resourceRules: [
	  {apiGroups: [apps], apiVersions: [v1], operations: [CREATE], resources: [%s]}]}`,
		oneOf(g, "object.spec.replicas > 1", "object.replicas > 1", "object.spec.paused == true"),
		oneOf(g, "deployments", "daemonsets", "deployments, replicasets", "'*'"))
}

func (g generator) extensionSteps() []step {
	return append(g.deletionSteps("clusterroles", "services"),
		patch("validatingadmissionpolicies/$NS", "{spec: {%s}}", g.policySpec()),
		create("services", "{metadata: {name: api}, spec: {ports: [{port: %d}], %s}}", oneOf(g, 443, 443, 80),
			oneOf(g, "selector: {app: none}", "selector: null")),
		create("clusterroles", `{metadata: {name: $NS-%d, labels: {$NS: a}},
		  rules: [{apiGroups: [""], resources: [pods], verbs: [%s]}]}`, g.IntN(3), oneOf(g, "get", "list")),
		g.any("clusterroles").patch("{metadata: {labels: {$NS: %s}}}", oneOf(g, "a", "b")))
}
