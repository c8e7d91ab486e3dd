package registry_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/registry"
)

// releaseOptions reads such as "1.34" or "1.34 EnvFiles=true".
func releaseOptions(release string) (options registry.Options) {
	options.Profile.KubernetesVersion, options.Profile.FeatureGates, _ = strings.Cut(release, " ")
	return options
}

func podWithSpec(spec string) string {
	return "{metadata: {name: a}, spec: {containers: [{name: c, image: i}], " + spec + "}}"
}

func podWithContainer(fields string) string {
	return "{metadata: {name: a}, spec: {os: {name: linux}, containers: [{name: c, image: i, " + fields + "}]}}"
}

func crdWithSpec(schema string) string {
	return `{metadata: {name: widgets.example.com}, spec: {group: example.com, scope: Cluster,
		names: {plural: widgets, kind: Widget}, versions: [{name: v1, served: true, storage: true,
		schema: {openAPIV3Schema: {type: object, properties: {spec: ` + schema + `}}}}]}}`
}

func policyWithRule(expression string) string {
	return `{metadata: {name: a}, spec: {validations: [{expression: "` + expression + `"}], matchConstraints:
		{resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [secrets]}]}}}`
}

// outcomes maps a release to the value at a path, to "warning", or to the status code of a refusal.
type outcomes map[string]string

func (r result) outcome(path string) string {
	if status, refused := r.err.(interface{ Status() metav1.Status }); refused { //nolint:errorlint // never wrapped
		return fmt.Sprint(status.Status().Code)
	}
	if r.ok(); len(r.warnings) > 0 {
		return "warning"
	}
	return r.Get(path).String()
}

// Up to 1.34 these are the responses of kube-apiserver. The later ones are from the release notes.
func TestCreatesFollowTheRelease(t *testing.T) {
	const (
		pods, services = "v1 pods default", "v1 services default"
		crds           = "apiextensions.k8s.io/v1 customresourcedefinitions"
		policies       = "admissionregistration.k8s.io/v1 validatingadmissionpolicies"
		claims, slices = "resource.k8s.io/v1 resourceclaims default", "resource.k8s.io/v1 resourceslices"
		name           = "metadata.name"
	)
	claim := func(devices string) string { return "{metadata: {name: a}, spec: {devices: {" + devices + "}}}" }
	request := func(fields string) string {
		return claim("requests: [{name: r, exactly: {deviceClassName: c, " + fields + "}}]")
	}
	slice := func(device string) string {
		return "{metadata: {name: a}, spec: {driver: d, nodeName: a, pool: {name: p, resourceSliceCount: 1}, " +
			"devices: [{name: d, " + device + "}]}}"
	}
	for _, c := range []struct {
		collection, object, path string
		want                     outcomes
	}{
		{services, "{metadata: {name: 1a}, spec: {ports: [{port: 80}]}}", name,
			outcomes{"1.35": "422", "1.36": "1a", "1.34 RelaxedServiceNameValidation=true": "1a"}},
		{pods, podWithSpec("hostAliases: [{ip: 010.0.0.1}]"), name,
			outcomes{"1.32": "a", "1.33": "warning", "1.36": "422"}},
		{pods, podWithContainer("lifecycle: {stopSignal: SIGHUP}"), "spec.containers.0.lifecycle.stopSignal",
			outcomes{"1.32": "warning", "1.37": "", "1.34 ContainerStopSignals=true": "SIGHUP"}},
		{pods, podWithContainer("restartPolicy: Never"), "spec.containers.0.restartPolicy",
			outcomes{"1.33": "422", "1.34": "", "1.35": "Never"}},
		{pods, podWithContainer("env: [{name: 1st}]"), name, outcomes{"1.31": "422", "1.32": "a"}},
		{pods, podWithContainer("lifecycle: {preStop: {sleep: {seconds: 0}}}"), name,
			outcomes{"1.32": "422", "1.33": "a"}},
		{pods, podWithContainer("securityContext: {appArmorProfile: {type: Unconfined}}"), "metadata.annotations.*/c",
			outcomes{"1.33": "unconfined", "1.34": ""}},
		{pods, `{metadata: {name: a, annotations: {container.apparmor.security.beta.kubernetes.io/c: unconfined}},
			spec: {containers: [{name: c, image: i}]}}`, name, outcomes{"1.30": "warning", "1.37": "warning"}},
		{pods, podWithSpec("volumes: [{name: v, image: {reference: i}}]"), "spec.volumes.0.name",
			outcomes{"1.34": "", "1.35": "v"}},
		{pods, podWithSpec("dnsConfig: {searches: [_a.test]}"), name, outcomes{"1.32": "422", "1.33": "a"}},
		{pods, podWithSpec(""), "metadata.generation", outcomes{"1.32": "", "1.33": "1"}},
		{pods, podWithSpec("resources: {}, initContainers: [{name: i, image: i, resources: {requests: {cpu: 1}}}]"),
			"status.qosClass", outcomes{"1.34": "BestEffort", "1.37": "Burstable"}},
		{pods, `{metadata: {name: a}, spec: {resources: {requests: {cpu: 1}},
			containers: [{name: c, image: i, resources: {requests: {cpu: 1}, limits: {cpu: 2}}}]}}`,
			"spec.resources.limits.cpu", outcomes{"1.34": "", "1.37": "2"}},
		{pods, podWithSpec(`initContainers: [{name: i, image: i,
			resizePolicy: [{resourceName: cpu, restartPolicy: RestartContainer}]}]`), name, outcomes{"1.34": "a", "1.36": "422"}},
		{"autoscaling/v2 horizontalpodautoscalers default",
			"{metadata: {name: a}, spec: {maxReplicas: 2, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}}}",
			"metadata.generation", outcomes{"1.34": "", "1.37": "1"}},
		{"autoscaling/v1 horizontalpodautoscalers default",
			"{metadata: {name: a}, spec: {maxReplicas: 2, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}}}",
			"metadata.generation", outcomes{"1.34": "", "1.37": "1"}},
		{"storage.k8s.io/v1 csinodes", "{metadata: {name: a}}", "status", outcomes{"1.34": "", "1.37": "{}"}},
		{"coordination.k8s.io/v1 leases default", "{metadata: {name: a}, spec: {preferredHolder: b}}", "spec",
			outcomes{"1.34": "{}", "1.34 CoordinatedLeaderElection=true": "422"}},

		{crds, crdWithSpec("{type: string, maxLength: 9, x-kubernetes-validations: [{rule: isIP(self)}]}"),
			"spec.group",
			outcomes{"1.30": "422", "1.31": "example.com"}},
		{crds, crdWithSpec("{type: string, x-kubernetes-validations: [{rule: '[1].first().hasValue()'}]}"),
			"spec.group",
			outcomes{"1.32": "422", "1.33": "example.com"}},
		{policies, policyWithRule("optional.unwrap([optional.of(1)]) == [1]"), name,
			outcomes{"1.32": "422", "1.33": "a"}},
		{policies, policyWithRule("isSemver('1.0.0')"), name, outcomes{"1.33": "422", "1.34": "a"}},

		{claims, request(`selectors: [{cel: {expression: 'cel.bind(a, device.attributes["d"], a.v.isLessThan(semver("1.0.0")))'}}]`),
			name, outcomes{"1.33": "404", "1.34": "a"}},
		{claims, request("selectors: [{cel: {expression: 'device.driver =='}}]"), name, outcomes{"1.34": "422"}},
		{claims, request("adminAccess: true"), name, outcomes{"1.34": "422", "1.34 DRAAdminAccess=false": "a"}},
		{claims, request(""), name, outcomes{"1.34 DynamicResourceAllocation=false": "a"}},
		{pods, podWithSpec("resources: {limits: {cpu: 1, hugepages-2Mi: 2Mi}}"), name,
			outcomes{"1.32 PodLevelResources=true": "422", "1.33 PodLevelResources=true": "a"}},
		{claims, request("allocationMode: All, count: 2"), name, outcomes{"1.34": "422"}},
		{claims, claim("constraints: [{requests: [absent], matchAttribute: d/a}]"), name, outcomes{"1.34": "422"}},
		{slices, slice("attributes: {d/a: {version: 1.0.0}}"), name, outcomes{"1.34": "a"}},
		{slices, slice("attributes: {a-b: {int: 1}}"), name, outcomes{"1.34": "422"}},
		{slices, slice("taints: [{key: k, effect: None}]"), name,
			outcomes{"1.34 DRADeviceTaints=true": "422", "1.36": "a"}},
	} {
		for release, want := range c.want {
			created := open(t, releaseOptions(release)).create(c.collection, c.object)
			if got := created.outcome(c.path); got != want {
				t.Errorf("%s with %s: got %q, want %q (%v)", release, c.object, got, want, created.err)
			}
		}
	}
}

func TestUpdatesFollowTheRelease(t *testing.T) {
	const (
		node     = "{metadata: {name: a, labels: {topology.kubernetes.io/zone: z}}, status: {capacity: {cpu: 2}}}"
		template = "template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: i}]}}"
	)
	sized := "{metadata: {name: a}, spec: {nodeName: a, containers: [{name: c, image: i, resources: {requests: {cpu: 1}}}]}}"
	for _, c := range []struct {
		collection, object, subresource, patch, path string
		want                                         outcomes
	}{
		{"v1 pods", sized, "/resize", `{"spec":{"containers":[{"name":"c","image":"i","resources":{"requests":{"cpu":3}}}]}}`,
			"spec.containers.0.resources.requests.cpu", outcomes{"1.32": "404", "1.34": "3", "1.36": "403"}},
		{"v1 pods", sized, "/status", `{"status":{"containerStatuses":[{"name":"c","allocatedResources":{"cpu":1}}]}}`,
			"status.containerStatuses.0.allocatedResources.cpu",
			outcomes{"1.32": "1", "1.34 InPlacePodVerticalScaling=false": ""}},
		{"v1 pods", sized, "", `{}`, "metadata.labels.topology*", outcomes{"1.34": "", "1.35": "z"}},
		{"apps/v1 statefulsets", "{metadata: {name: a}, spec: {selector: {matchLabels: {a: b}}, " + template + "}}", "",
			`{"spec":{"revisionHistoryLimit":1}}`, "spec.revisionHistoryLimit", outcomes{"1.32": "422", "1.33": "1"}},
		{"batch/v1 jobs", "{metadata: {name: a}, spec: {" + oneOffPods + "}}", "", `{"spec":{"managedBy":"a.test/b"}}`,
			"",
			outcomes{"1.31": "422"}},
	} {
		for release, want := range c.want {
			a := open(t, releaseOptions(release))
			a.create("v1 nodes", node).ok()
			a.create(c.collection+" default", c.object).ok()
			patched := a.merge(c.collection+" default/a"+c.subresource, c.patch)
			if got := patched.outcome(c.path); got != want {
				t.Errorf("%s with %s: got %q, want %q (%v)", release, c.patch, got, want, patched.err)
			}
		}
	}
}

func TestABindingCarriesItsNodesZone(t *testing.T) {
	for release, want := range (outcomes{"1.34": "", "1.35": "z"}) {
		a := open(t, releaseOptions(release))
		a.create("v1 nodes", "{metadata: {name: a, labels: {topology.kubernetes.io/zone: z}}}").ok()
		a.create("v1 pods default", podWithSpec("")).ok()
		a.create("v1 pods default/a/binding", "{metadata: {name: a}, target: {kind: Node, name: a}}").ok()
		a.get("v1 pods default/a").has("metadata.labels.topology*", want)
	}
}

func TestFormatsOfCustomResourcesFollowTheRelease(t *testing.T) {
	const schema = "{type: object, properties: {size: {type: integer, format: int32}, short: {type: string, format: k8s-short-name}}}"
	for spec, want := range map[string]outcomes{
		"size: 3000000000": {"1.35": "a", "1.36": "422"},
		"short: A_":        {"1.34": "a", "1.35": "422"},
	} {
		for release, want := range want {
			a := open(t, releaseOptions(release))
			a.create("apiextensions.k8s.io/v1 customresourcedefinitions", crdWithSpec(schema)).ok()
			widget := "{apiVersion: example.com/v1, kind: Widget, metadata: {name: a}, spec: {" + spec + "}}"
			if got := a.create("example.com/v1 widgets", widget).outcome("metadata.name"); got != want {
				t.Errorf("%s with %s: got %q, want %q", release, spec, got, want)
			}
		}
	}
}

func TestFromKubernetes135AReaderCannotExec(t *testing.T) {
	for release, want := range (outcomes{"1.34": "400", "1.35": "403"}) {
		options := releaseOptions(release)
		options.RBAC = true
		a := open(t, options)
		a.create("v1 pods default", podWithSpec("")).ok()
		got := a.do("v1 pods default/a/exec", func(r registry.Request) (registry.Response, error) {
			r.User.Username, r.User.Groups = "reader", nil
			return a.Get(t.Context(), r, metav1.GetOptions{})
		}).outcome("")
		if got != want {
			t.Errorf("%s: got %s, want %s", release, got, want)
		}
	}
}

func TestNeitherAnUpgradeNorAClosedGateLocksAnObject(t *testing.T) {
	file := filepath.Join(t.TempDir(), "db")
	a := openFile(t, file, releaseOptions("1.34 ContainerRestartRules=true,ContainerStopSignals=true"))
	a.create("v1 pods default", `{metadata: {name: a}, spec: {os: {name: linux}, hostAliases: [{ip: 010.0.0.1}],
		resources: {requests: {cpu: 1}},
		containers: [{name: c, image: i, restartPolicy: Never, lifecycle: {stopSignal: SIGHUP}, resources: {limits: {cpu: 1}}}]}}`).ok()
	for _, release := range []string{"1.34 ContainerRestartRules=false", "1.37"} {
		if err := a.Close(); err != nil {
			t.Fatal(err)
		}
		a = openFile(t, file, releaseOptions(release))
		a.merge("v1 pods default/a", `{"metadata":{"labels":{"on":"`+release[:4]+`"}}}`).
			has("spec.containers.0.[restartPolicy,lifecycle.stopSignal]", `["Never","SIGHUP"]`)
	}
}
