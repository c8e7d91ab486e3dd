package registry_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiwatch "k8s.io/apimachinery/pkg/watch"

	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/registry"
)

func TestEveryResourceIsListedWatchedAndShown(t *testing.T) {
	a := open(t, registry.Options{})
	for _, resource := range a.Resources() {
		request := a.request(resource.GroupVersion.String() + " " + resource.Name)
		if slices.Contains(resource.Verbs, "list") {
			list, err := a.List(t.Context(), request, metav1.ListOptions{})
			if err != nil {
				t.Fatalf("list %v: %v", request.Resource, err)
			}
			if table, err := list.Table(metav1.IncludeNone); err != nil || len(table.ColumnDefinitions) < 2 || len(table.Rows) != len(list.Items) {
				t.Errorf("table of %v: %v, %v", request.Resource, table, err)
			}
		}
		if slices.Contains(resource.Verbs, "watch") {
			watch, err := a.Watch(t.Context(), request, metav1.ListOptions{})
			if err != nil {
				t.Fatalf("watch %v: %v", request.Resource, err)
			}
			watch.Stop()
		}
	}
}

// signingSamples returns a request for a certificate in an organization, and the certificate of an authority.
func signingSamples(t *testing.T, organization string) (request, authority *pem.Block) {
	t.Helper()
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	requestDER, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{Subject: pkix.Name{Organization: []string{organization}}}, key)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{IsCA: true, BasicConstraintsValid: true}
	authorityDER, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		t.Fatal(err)
	}
	return &pem.Block{Type: "CERTIFICATE REQUEST", Bytes: requestDER}, &pem.Block{Type: "CERTIFICATE", Bytes: authorityDER}
}

func asBytesField(block *pem.Block) string {
	return base64.StdEncoding.EncodeToString(pem.EncodeToMemory(block))
}

type groupSample struct {
	// resource is a group version and a plural. A group version without a slash is short for GROUP.k8s.io/v1.
	resource, yaml string
	// row is the table's cells after the name, between bars.
	row string
	// defaults are gjson paths, each with "=" and its value.
	defaults string
	// notActedOn expects the warning of kind.Kind.NotActedOn.
	notActedOn bool
}

func groupSamples(t *testing.T) []groupSample {
	const (
		rules   = "[{operations: [CREATE], apiGroups: [absent.test], apiVersions: [v1], resources: [absentees]}]"
		hooks   = "webhooks: [{name: a.b.c, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {namespace: a, name: b}}, rules: " + rules + "}]"
		grant   = "roleRef: {kind: ClusterRole, name: r}, subjects: [{kind: User, name: u}, {kind: User, name: v}, {kind: ServiceAccount, name: s, namespace: m}]"
		devices = "spec: {devices: {requests: [{name: r, exactly: {deviceClassName: c}}]}}"
		policy  = "matchConstraints: {resourceRules: " + rules + "}, "
		created = "2000-01-01T00:00:00Z"
	)
	request, authority := signingSamples(t, "testers")
	return []groupSample{
		{"coordination leases", "spec: {holderIdentity: h, preferredHolder: p}", "h|0s", "spec.preferredHolder=", false},
		{"rbac.authorization roles", "rules: []", created, "rules=", false},
		{"rbac.authorization clusterroles", "", created, "", false},
		{"rbac.authorization rolebindings", grant, "ClusterRole/r|0s|u, v||m/s", "subjects.0.apiGroup=rbac.authorization.k8s.io subjects.2.apiGroup=", false},
		{"rbac.authorization clusterrolebindings", grant, "ClusterRole/r|0s|u, v||m/s", "roleRef.apiGroup=rbac.authorization.k8s.io", false},
		{"networking ingresses", "spec: {tls: [{}], rules: [{host: a}, {host: b}, {host: c}, {host: d}]}", "<none>|a,b,c + 1 more...||80, 443|0s", "metadata.generation=1", false},
		{"networking ingressclasses", "spec: {controller: a.b/c, parameters: {apiGroup: g, kind: K, name: p}}", "a.b/c|K.g/p|0s", "spec.parameters.scope=Cluster", false},
		{"networking networkpolicies", "spec: {egress: [{ports: [{}]}]}", "<none>|0s", `spec.policyTypes=["Ingress","Egress"] spec.egress.0.ports.0.protocol=TCP`, false},
		{"networking ipaddresses", "metadata: {name: 192.0.2.1}, spec: {parentRef: {resource: services, namespace: m, name: s}}", "services/m/s", "", true},
		{"networking servicecidrs", "spec: {cidrs: [192.0.2.0/24]}", "192.0.2.0/24|0s", "", true},
		{"discovery endpointslices", "addressType: IPv4, ports: [{port: 80}, {name: p}]", "IPv4|80,p|<unset>|0s", "ports.0.protocol=TCP", false},
		{"storage storageclasses", "provisioner: p", "p|Delete|Immediate|false|0s", "", false},
		{"storage volumeattributesclasses", "driverName: d, parameters: {a: b}", "d|0s", "", false},
		{"storage volumeattachments", "spec: {attacher: d, nodeName: m, source: {persistentVolumeName: p}}, status: {attached: true}", "d|p|m|false|0s", "", false},
		{"storage csidrivers", "", "true|false|false|<unset>|false|Persistent|0s", "spec.fsGroupPolicy=ReadWriteOnceWithFSType metadata.generation=", false},
		{"storage csinodes", "spec: {drivers: [{name: d, nodeID: i}]}", "1|0s", "", false},
		{"storage csistoragecapacities", "storageClassName: c", created, "", false},
		{"storagemigration storageversionmigrations", "spec: {resource: {resource: secrets}}", "secrets|0s", "", true},
		{"scheduling priorityclasses", "value: 5", "5|false|0s|PreemptLowerPriority", "", false},
		{"node runtimeclasses", "handler: h", "h|0s", "", false},
		{"certificates certificatesigningrequests", "spec: {signerName: a.b/c, usages: [any], expirationSeconds: 600, username: other, request: " + asBytesField(request) + "}",
			"0s|a.b/c|admin|10m|Pending", "spec.groups.0=system:masters", false},
		{"certificates clustertrustbundles", fmt.Sprintf("spec: {trustBundle: %q}", pem.EncodeToMemory(authority)), "<none>|0s", "", false},
		{"certificates podcertificaterequests", "spec: {signerName: a.b/c, podName: p, podUID: u, serviceAccountName: s, serviceAccountUID: u, nodeName: m, nodeUID: u, " +
			"stubPKCS10Request: " + base64.StdEncoding.EncodeToString(request.Bytes) + "}", "p|s|m|a.b/c|Pending|0s", "spec.maxExpirationSeconds=86400", false},
		{"admissionregistration validatingwebhookconfigurations", hooks, "1|0s", "webhooks.0.timeoutSeconds=10 webhooks.0.failurePolicy=Fail webhooks.0.rules.0.scope=*", false},
		{"admissionregistration mutatingwebhookconfigurations", hooks, "1|0s", "webhooks.0.reinvocationPolicy=Never webhooks.0.clientConfig.service.port=443", false},
		{"admissionregistration validatingadmissionpolicies", "spec: {" + policy + "validations: [{expression: 'true'}]}", "1|<unset>|0s", "spec.matchConstraints.matchPolicy=Equivalent", false},
		{"admissionregistration mutatingadmissionpolicies", "spec: {" + policy + "paramKind: {apiVersion: v1, kind: K}, reinvocationPolicy: Never, " +
			"mutations: [{patchType: JSONPatch, jsonPatch: {expression: '[JSONPatch{}]'}}]}", "1|v1/K|0s", "spec.failurePolicy=Fail", false},
		{"admissionregistration validatingadmissionpolicybindings", "spec: {policyName: p, validationActions: [Deny]}", "p|<unset>|0s", "", false},
		{"admissionregistration mutatingadmissionpolicybindings", "spec: {policyName: p, paramRef: {name: q, parameterNotFoundAction: Deny}}", "p|*/q|0s", "", false},
		{"admissionregistration.k8s.io/v1beta1 mutatingadmissionpolicybindings",
			"spec: {policyName: p}", "p|<unset>|0s", "", false},
		{"apiregistration apiservices", "metadata: {name: v1.a.b}, spec: {group: a.b, version: v1, groupPriorityMinimum: 1, versionPriority: 1}", "Local|True|0s", "", true},
		{"flowcontrol.apiserver flowschemas", "spec: {priorityLevelConfiguration: {name: p}}", "p|1000|<none>|0s|?", "", true},
		{"flowcontrol.apiserver prioritylevelconfigurations", "spec: {type: Limited, limited: {limitResponse: {type: Queue, queuing: {}}}}", "Limited|30|64|8|50|0s", "", true},
		{"resource deviceclasses", "", "0s", "metadata.generation=1", false},
		{"resource devicetaintrules", "spec: {taint: {key: k, effect: NoSchedule}}", "k||NoSchedule|0s|0s", "", false},
		{"resource resourceclaims", devices, "pending|0s", "spec.devices.requests.0.exactly.count=1", false},
		{"resource resourceclaimtemplates", "spec: {" + devices + "}", "0s", "spec.spec.devices.requests.0.exactly.allocationMode=ExactCount", false},
		{"resource resourceslices", "spec: {driver: d, nodeName: m, pool: {name: p, resourceSliceCount: 1}}", "m|d|p|0s", "", false},
	}
}

func TestKindsOfNamedGroups(t *testing.T) {
	for _, sample := range groupSamples(t) {
		t.Run(sample.resource, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				version, plural, _ := strings.Cut(sample.resource, " ")
				if !strings.Contains(version, "/") {
					version += ".k8s.io/v1"
				}
				a := open(t, registry.Options{Profile: profile.Options{RuntimeConfig: version + "=true"}})
				collection := version + " " + plural + " "
				if a.request(collection+"default").Namespace != "" {
					collection += "default/"
				}
				before, err := a.List(t.Context(), a.request(collection), metav1.ListOptions{})
				if err != nil {
					t.Fatal(err)
				}
				watch, err := a.Watch(t.Context(), a.request(collection), metav1.ListOptions{ResourceVersion: before.Meta.ResourceVersion})
				if err != nil {
					t.Fatal(err)
				}
				defer watch.Stop()

				text := sample.yaml
				if !strings.HasPrefix(text, "metadata") {
					text = "metadata: {name: a}, " + text
				}
				created := a.create(collection, "{"+text+"}").ok()
				for filled := range strings.FieldsSeq(sample.defaults) {
					path, value, _ := strings.Cut(filled, "=")
					created.has(path, value)
				}
				if warned := len(created.warnings) > 0; warned != sample.notActedOn {
					t.Errorf("warnings = %q", created.warnings)
				}

				events, err := watch.Next(t.Context())
				if err != nil || len(events) != 1 || events[0].Type != apiwatch.Added {
					t.Fatalf("watch: %v, %v", events, err)
				}
				if row := rowAfterName(t, events[0].Object); row != sample.row {
					t.Errorf("row = %q, want %q", row, sample.row)
				}
				path := collection + created.Get("metadata.name").String()
				a.update(path, created.Raw).has("metadata.resourceVersion", created.Get("metadata.resourceVersion").String())
				a.delete(path, metav1.DeleteOptions{}).ok()
			})
		})
	}
}

func rowAfterName(t *testing.T, object registry.Object) string {
	t.Helper()
	table, err := object.Table(metav1.IncludeNone)
	if err != nil {
		t.Fatal(err)
	}
	var cells []string
	for _, cell := range table.Rows[0].Cells[1:] {
		cells = append(cells, fmt.Sprint(cell))
	}
	return strings.Join(cells, "|")
}

func TestLeaseIsCreatedByUpdateAndThenNeedsAVersion(t *testing.T) {
	a := open(t, registry.Options{})
	const lease = "coordination.k8s.io/v1 leases default/a"
	a.update(lease, "metadata: {name: a}").ok()
	a.update(lease, "metadata: {name: a}").fails(422, "resourceVersion")
}

func TestGenerationsOfSlicesAndDrivers(t *testing.T) {
	a := open(t, registry.Options{})
	const endpointSlices, drivers = "discovery.k8s.io/v1 endpointslices default/", "storage.k8s.io/v1 csidrivers "
	a.create(endpointSlices, "{metadata: {name: a}, addressType: IPv4}").has("metadata.generation", "1")
	a.merge(endpointSlices+"a", `{"metadata": {"annotations": {"a": "b"}}}`).has("metadata.generation", "1")
	a.merge(endpointSlices+"a", `{"metadata": {"labels": {"a": "b"}}}`).has("metadata.generation", "2")
	a.create(drivers, "metadata: {name: a}").ok()
	a.merge(drivers+"a", `{"spec": {"podInfoOnMount": true}}`).has("metadata.generation", "1")
}

func TestAttachmentStatusIgnoresMetadata(t *testing.T) {
	a := open(t, registry.Options{})
	const attachments = "storage.k8s.io/v1 volumeattachments "
	a.create(attachments, "{metadata: {name: a}, spec: {attacher: d, nodeName: m, source: {persistentVolumeName: p}}}").ok()
	a.merge(attachments+"a/status", `{"metadata": {"labels": {"a": "b"}}, "status": {"attached": true}}`).
		has("status.attached", "true").has("metadata.labels", "")
}

func TestSystemPriorityClassesExistAndStay(t *testing.T) {
	a := open(t, registry.Options{})
	const classes = "scheduling.k8s.io/v1 priorityclasses "
	a.get(classes+"system-cluster-critical").has("value", "2000000000")
	a.get(classes+"system-node-critical").has("value", "2000001000")
	a.delete(classes+"system-node-critical", metav1.DeleteOptions{}).fails(403, "cannot be deleted")
}

func TestIngressGetsTheNewestDefaultClass(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := open(t, registry.Options{})
		ingress := func(metadata, spec string) result {
			return a.create("networking.k8s.io/v1 ingresses default", "{metadata: {generateName: a, "+metadata+"}, spec: {rules: [{}], "+spec+"}}")
		}
		ingress("", "").has("spec.ingressClassName", "")
		for _, class := range [][2]string{{"older", "true"}, {"younger", "true"}, {"plain", "false"}} {
			a.create("networking.k8s.io/v1 ingressclasses", fmt.Sprintf(
				"{metadata: {name: %s, annotations: {ingressclass.kubernetes.io/is-default-class: %q}}, spec: {controller: a.b/c}}", class[0], class[1])).ok()
			time.Sleep(time.Second)
		}
		ingress("", "").has("spec.ingressClassName", "younger")
		ingress("", "ingressClassName: mine").has("spec.ingressClassName", "mine")
		ingress("annotations: {kubernetes.io/ingress.class: mine}", "").has("spec.ingressClassName", "")
	})
}

func TestSigningRequestIsApprovedThenIssued(t *testing.T) {
	a := open(t, registry.Options{})
	const requests = "certificates.k8s.io/v1 certificatesigningrequests "
	submit := func(organization string) result {
		request, _ := signingSamples(t, organization)
		return a.create(requests, "{metadata: {name: "+organization+"}, spec: {signerName: kubernetes.io/kube-apiserver-client, usages: [client auth], request: "+asBytesField(request)+"}}")
	}
	submit("system:masters").fails(403, "system:masters group is not allowed")
	submit("a").ok()
	_, certificate := signingSamples(t, "a")
	answer := func(reason string) string {
		return fmt.Sprintf(`{"status": {"conditions": [{"type": "Approved", "status": "True", "reason": %q}], "certificate": %q}}`, reason, asBytesField(certificate))
	}

	a.merge(requests+"a", `{"spec": {"username": "other"}}`).has("spec.username", "admin")
	a.merge(requests+"a", answer("Self")).has("status", "{}")
	a.merge(requests+"a/status", answer("Signer")).fails(422, `may not add a condition of type "Approved"`)
	approved := a.merge(requests+"a/approval", answer("Approver")).has("status.certificate", "")
	if approved.Get("status.conditions.0.lastTransitionTime").Time().IsZero() {
		t.Errorf("the approval has no time: %s", approved.Get("status"))
	}
	a.merge(requests+"a/status", answer("Signer")).has("status.conditions.0.reason", "Approver").has("status.certificate", asBytesField(certificate))

	for signer, want := range map[string]int{"kubernetes.io/kube-apiserver-client": 1, "a.b/c": 0} {
		if got := a.names(requests, metav1.ListOptions{FieldSelector: "spec.signerName=" + signer}); len(got) != want {
			t.Errorf("requests for %s: %q", signer, got)
		}
	}
}
