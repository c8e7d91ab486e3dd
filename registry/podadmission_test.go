package registry_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/mini-apiserver/mini-apiserver/registry"
)

// admitPod creates a pod in the default namespace with further fields in its spec.
func (a api) admitPod(name, spec string) result {
	return a.create("v1 pods default", "{metadata: {name: "+name+"}, spec: {containers: [{name: main, image: app}], "+spec+"}}")
}

// warnsAbout checks that there is one warning for each fragment, in order.
func (r result) warnsAbout(fragments ...string) {
	r.t.Helper()
	if len(r.ok().warnings) != len(fragments) {
		r.t.Fatalf("warnings %q, want %q", r.warnings, fragments)
	}
	for i, fragment := range fragments {
		if !strings.Contains(r.warnings[i], fragment) {
			r.t.Errorf("%q lacks %q", r.warnings[i], fragment)
		}
	}
}

func TestAPodToleratesAFailedNodeForFiveMinutes(t *testing.T) {
	a := open(t, registry.Options{})
	const seconds = "spec.tolerations.#.tolerationSeconds"
	a.admitPod("a", "").has(seconds, "[300,300]")
	a.admitPod("b", "tolerations: [{key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 5}]").has(seconds, "[5,300]")
	a.admitPod("c", "tolerations: [{operator: Exists}]").has("spec.tolerations.#", "1")
}

func TestAPodTakesItsPriorityFromItsClass(t *testing.T) {
	a := open(t, registry.Options{})
	const classes, outcome = "scheduling.k8s.io/v1 priorityclasses", "[spec.priorityClassName,spec.priority,spec.preemptionPolicy]"
	a.admitPod("a", "").has(outcome, `[0,"PreemptLowerPriority"]`)
	a.admitPod("b", "priority: 1").fails(403, "must not be provided")
	a.admitPod("b", "preemptionPolicy: Never").fails(403, "must not be provided")
	a.admitPod("b", "priorityClassName: usual").fails(403, "no PriorityClass with name usual")

	a.create(classes, "{metadata: {name: usual}, value: 5, globalDefault: true, preemptionPolicy: Never}").ok()
	a.admitPod("b", "").has(outcome, `["usual",5,"Never"]`)
	a.merge("v1 pods default/b", `{"spec": {"priority": null, "preemptionPolicy": null}}`).has(outcome, `["usual",5,"Never"]`)
	a.create(classes, "{metadata: {name: other}, value: 6, globalDefault: true}").fails(403, "usual is already marked as default")
	a.merge(classes+" usual", `{"description": "still the default"}`).ok()
}

func TestAPodTakesOverheadAndPlacementFromItsRuntimeClass(t *testing.T) {
	a := open(t, registry.Options{})
	const boxed = "runtimeClassName: box, "
	a.admitPod("a", boxed).fails(403, `RuntimeClass "box" not found`)
	a.create("node.k8s.io/v1 runtimeclasses", `{metadata: {name: box}, handler: box, overhead: {podFixed: {cpu: 1}},
  scheduling: {nodeSelector: {box: "true"}, tolerations: [{key: box, operator: Exists}]}}`).ok()
	a.admitPod("a", "overhead: {cpu: 1}").fails(403, "without corresponding RuntimeClass")
	a.admitPod("a", boxed+"overhead: {cpu: 2}").fails(403, "doesn't match")
	a.admitPod("a", boxed+"nodeSelector: {box: other}").fails(403, "conflict")
	a.admitPod("a", boxed+"nodeSelector: {disk: ssd}, tolerations: [{key: box, value: small}]").has("spec.overhead.cpu", "1").
		has("spec.nodeSelector", `{"box":"true","disk":"ssd"}`).has(`spec.tolerations.#(key=="box")#`, `[{"key":"box","operator":"Exists"}]`)
}

func TestPodSecurityFollowsTheNamespacesLabels(t *testing.T) {
	a := open(t, registry.Options{})
	label := func(mode, level string) result {
		return a.merge("v1 namespaces default", `{"metadata": {"labels": {"pod-security.kubernetes.io/`+mode+`": "`+level+`"}}}`)
	}
	a.admitPod("a", "hostPID: true").warnsAbout()
	a.admitPod("b", "hostPID: true").ok()
	label("enforce", "strict").fails(422, "must be one of privileged, baseline, restricted")
	label("enforce", "baseline").warnsAbout(`violate the new PodSecurity enforce level "baseline:latest"`, "a (and 1 other pod): host namespaces")

	a.admitPod("c", "hostPID: true").fails(403, `violates PodSecurity "baseline:latest": host namespaces (hostPID=true)`)
	a.merge("v1 pods default/a", `{"metadata": {"labels": {"k": "v"}}}`).warnsAbout()
	a.patch("v1 pods default/a", types.JSONPatchType, `[{"op": "replace", "path": "/spec/containers/0/image", "value": "app:2"}]`, metav1.PatchOptions{}).fails(403)

	label("warn", "restricted").warnsAbout()
	a.admitPod("c", "").warnsAbout(`would violate PodSecurity "restricted:latest"`)
	a.create("apps/v1 deployments default", appWorkload).warnsAbout(`would violate PodSecurity "restricted:latest"`)
}

func TestAPodGetsItsAccountsTokenAndPullSecrets(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := openWithAllPlugins(t, registry.Options{})
		a.admitPod("a", "").fails(403, `serviceaccount "default" not found`)

		time.AfterFunc(100*time.Millisecond, func() {
			a.create("v1 serviceaccounts default", "{metadata: {name: default}, imagePullSecrets: [{name: pull}]}")
		})
		pod := a.admitPod("a", "").has("spec.serviceAccountName", "default").has("spec.imagePullSecrets.0.name", "pull").
			has("spec.volumes.0.projected.sources.0.serviceAccountToken.expirationSeconds", "3607")
		pod.has("spec.containers.0.volumeMounts.0.name", pod.Get("spec.volumes.0.name").String())
		a.admitPod("b", "automountServiceAccountToken: false").has("spec.volumes", "")
	})
}

func TestSecretsAreKeptFromMirrorPodsAndLimitedAccounts(t *testing.T) {
	a := openWithAllPlugins(t, registry.Options{})
	mounting := func(secret string) string { return "volumes: [{name: s, secret: {secretName: " + secret + "}}]" }
	a.create("v1 serviceaccounts default", `{metadata: {name: limited, annotations: {kubernetes.io/enforce-mountable-secrets: "true"}}, secrets: [{name: mine}]}`).ok()
	a.admitPod("a", "serviceAccountName: limited, "+mounting("mine")).ok()
	a.admitPod("b", "serviceAccountName: limited, "+mounting("theirs")).fails(403, "does not reference")

	const mirror = "{metadata: {name: m, annotations: {kubernetes.io/config.mirror: x}}, spec: {nodeName: node, containers: [{name: main, image: app}], "
	a.create("v1 pods default", mirror+mounting("mine")+"}}").fails(403, "may not reference secrets")
	a.create("v1 pods default", mirror+"}}").has("spec.serviceAccountName", "")
}
