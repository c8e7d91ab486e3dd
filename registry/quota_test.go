package registry_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/mini-apiserver/mini-apiserver/registry"
)

const defaultQuotas = "v1 resourcequotas default"

// enforceQuota makes a quota of one limit, with the status that the quota controller would give it.
func (a api) enforceQuota(name, limited, amount, scopes string) {
	a.t.Helper()
	hard := fmt.Sprintf(`{%q: %q}`, limited, amount)
	a.create(defaultQuotas, fmt.Sprintf("{metadata: {name: %s}, spec: {hard: %s, %s}}", name, hard, scopes)).ok()
	a.merge(defaultQuotas+"/"+name+"/status", fmt.Sprintf(`{"status": {"hard": %s, "used": {%q: "0"}}}`, hard, limited)).ok()
}

func (a api) quotaUses(name, want string) {
	a.t.Helper()
	a.get(defaultQuotas+"/"+name).has("status.used.@values.0", want)
}

func (a api) createSizedPod(name, resources, spec string) result {
	return a.create("v1 pods default",
		fmt.Sprintf("{metadata: {name: %s}, spec: {containers: [{name: c, image: i, resources: {%s}}], %s}}", name, resources, spec))
}

func TestConcurrentCreatesFillQuotasExactly(t *testing.T) {
	for _, limits := range [][]string{{"10"}, {"10", "12", "30"}, {"30", "10"}} {
		t.Run(fmt.Sprint(limits), func(t *testing.T) {
			a := openFile(t, t.TempDir()+"/data", registry.Options{})
			for i, limit := range limits {
				a.enforceQuota(fmt.Sprint("q", i), "configmaps", limit, "")
			}
			results := together(25, func(int) result { return a.create("v1 configmaps default", "metadata: {generateName: c-}") })
			refused := slices.DeleteFunc(results, func(r result) bool { return r.err == nil })
			if len(refused) != 15 {
				t.Errorf("%d of 25 were refused, want 15", len(refused))
			}
			for _, r := range refused {
				r.fails(403, "exceeded quota")
			}
			for i := range limits {
				a.quotaUses(fmt.Sprint("q", i), "10")
			}
		})
	}
}

func TestAFailedCreateCostsNoQuota(t *testing.T) {
	a := open(t, registry.Options{})
	a.enforceQuota("a", "secrets", "5", "")
	a.enforceQuota("b", "count/secrets", "5", "")
	a.create("v1 secrets default", "metadata: {name: s}").ok()
	a.create("v1 secrets default", "metadata: {name: s}").fails(409)
	a.quotaUses("a", "1")
	a.quotaUses("b", "1")
}

func TestAQuotaCanLimitQuotas(t *testing.T) {
	a := open(t, registry.Options{})
	a.enforceQuota("q", "resourcequotas", "1", "")
	a.create(defaultQuotas, "metadata: {name: a}").ok()
	a.create(defaultQuotas, "metadata: {name: b}").fails(403, "exceeded quota")
}

func TestQuotaChargesWhatAnObjectUses(t *testing.T) {
	const (
		pod = `spec: {initContainers: [{name: i, image: i, resources: {limits: {cpu: 3, memory: 1Mi}}}],
  containers: [{name: c, image: i, resources: {requests: {cpu: 1}, limits: {cpu: 4, memory: 1Gi}}}]}`
		balancer = "spec: {type: LoadBalancer, ports: [{name: a, port: 1}, {name: b, port: 2}]}"
		claim    = "spec: {storageClassName: gold, accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}}"
	)
	for _, test := range []struct{ resource, spec, limited, want string }{
		{"v1 pods", pod, "requests.memory", "1Gi"},
		{"v1 services", balancer, "services.nodeports", "2"},
		{"v1 persistentvolumeclaims", claim, "requests.storage", "2Gi"},
		{"coordination.k8s.io/v1 leases", "", "count/leases.coordination.k8s.io", "1"},
	} {
		t.Run(test.limited, func(t *testing.T) {
			a := open(t, registry.Options{})
			a.enforceQuota("q", test.limited, "9Gi", "")
			a.create(test.resource+" default", "{metadata: {name: a}, "+test.spec+"}").ok()
			a.quotaUses("q", test.want)
		})
	}
}

func TestQuotaScopesPickPods(t *testing.T) {
	a := open(t, registry.Options{})
	scopes := map[string]string{
		"scopes: [BestEffort]":  "2",
		"scopes: [Terminating]": "2",
	}
	names := map[string]string{}
	for scope := range scopes {
		names[scope] = fmt.Sprint("q", len(names))
		a.enforceQuota(names[scope], "pods", "9", scope)
	}
	a.createSizedPod("plain", "", "").ok()
	a.createSizedPod("timed", "requests: {cpu: 1}", "activeDeadlineSeconds: 5").ok()
	a.createSizedPod("timed-later", "", "").ok()
	a.merge("v1 pods default/timed-later", `{"spec": {"activeDeadlineSeconds": 5}}`).ok()
	for scope, want := range scopes {
		a.quotaUses(names[scope], want)
	}
}

func TestQuotaChargesAResizeByItsGrowth(t *testing.T) {
	a := open(t, registry.Options{})
	a.enforceQuota("q", "requests.cpu", "2", "")
	resize := func(cpu string) result {
		return a.merge("v1 pods default/p/resize",
			`{"spec": {"containers": [{"name": "c", "image": "i", "resources": {"requests": {"cpu": "`+cpu+`"}}}]}}`)
	}
	a.createSizedPod("p", "", "").fails(403, "failed quota: q: must specify requests.cpu for: c")
	a.createSizedPod("p", "requests: {cpu: 1}", "").ok()
	resize("3").fails(403, "exceeded quota: q, requested: requests.cpu=2, used: requests.cpu=1, limited: requests.cpu=2")
	resize("1500m").ok()
	a.quotaUses("q", "1500m")

	a.merge(defaultQuotas+"/q/status", `{"status": {"used": null}}`).ok()
	resize("2").fails(403, "status unknown for quota")
}

func TestUsageCountsWhatIsServedInNamespaces(t *testing.T) {
	a := open(t, registry.Options{})
	a.createService("s", "type: NodePort").ok()
	a.create("v1 secrets default", "metadata: {name: s}").ok()
	a.create("v1 secrets kube-system", "metadata: {name: s}").ok()

	for spec, want := range map[string]string{
		"hard: {services: 9, services.nodeports: 9, secrets: 9}":                      `{"secrets":"1","services":"2","services.nodeports":"1"}`,
		"hard: {count/jobs.batch: 9, example.test/not-a-request-at-all: 9}":           `{"count/jobs.batch":"0"}`,
		"hard: {count/nothings.example.com: 9, count/nodes: 9, count/deployments: 9}": `{}`,
	} {
		var q corev1.ResourceQuota
		if err := yaml.Unmarshal([]byte("{metadata: {namespace: default}, spec: {"+spec+"}}"), &q); err != nil {
			t.Fatal(err)
		}
		used, err := a.QuotaUsage(t.Context(), &q)
		if got, _ := json.Marshal(used); err != nil || string(got) != want {
			t.Errorf("%s uses %s, want %s", spec, got, want)
		}
	}
}

func TestLimitRangesFillInAndBound(t *testing.T) {
	a := open(t, registry.Options{})
	a.create("v1 limitranges default", `{metadata: {name: l}, spec: {limits: [
  {type: Container, min: {cpu: 100m}, max: {cpu: 2}, defaultRequest: {cpu: 1}, maxLimitRequestRatio: {cpu: 3}},
  {type: Pod, max: {cpu: 3}},
  {type: PersistentVolumeClaim, max: {storage: 1Gi}}]}}`).has("spec.limits.0.default.cpu", "2")

	a.createSizedPod("filled", "", "").
		has("spec.containers.0.resources", `{"limits":{"cpu":"2"},"requests":{"cpu":"1"}}`).
		has("metadata.annotations.@values.0", "LimitRanger plugin set: cpu request for container c; cpu limit for container c")
	a.createSizedPod("exact", "requests: {cpu: 100m}, limits: {cpu: 300m}", "").ok()
	a.createSizedPod("p", "limits: {cpu: 50m}", "").fails(403, "minimum cpu usage per Container is 100m, but request is 50m")
	a.createSizedPod("p", "limits: {cpu: 2500m}", "").fails(403, "maximum cpu usage per Container is 2, but limit is 2500m")
	a.createSizedPod("p", "requests: {cpu: 500m}", "").fails(403, "ratio per Container is 3, but provided ratio is 4.0")
	a.createSizedPod("p", "", "initContainers: [{name: side, image: i, restartPolicy: Always}]").fails(403, "per Pod is 3, but limit is 4")
	a.create("v1 persistentvolumeclaims default", "{metadata: {name: c}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}}}").
		fails(403, "maximum storage usage per PersistentVolumeClaim is 1Gi, but request is 2Gi")
}
