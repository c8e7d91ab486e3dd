package registry_test

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/mini-apiserver/mini-apiserver/registry"
)

const (
	guardingBudget = "policy/v1 poddisruptionbudgets default/guard"
	readyPodStatus = `{"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}`
	roomForOne     = `{"observedGeneration": 1, "disruptionsAllowed": 1, "currentHealthy": 2, "desiredHealthy": 1}`
)

func (a api) addGuardedPod(name, status string) result {
	a.create("v1 pods default", "{metadata: {name: "+name+", labels: {app: a}}, spec: {nodeName: node, containers: [{name: main, image: app}]}}").ok()
	return a.merge("v1 pods default/"+name+"/status", `{"status": `+status+`}`).ok()
}

func (a api) addBudget(name, spec, status string) {
	a.create("policy/v1 poddisruptionbudgets default", "{metadata: {name: "+name+"}, spec: {"+spec+"}}").ok()
	a.merge("policy/v1 poddisruptionbudgets default/"+name+"/status", `{"status": `+status+`}`).ok()
}

func (a api) evict(name, fields string) result {
	return a.create("v1 pods default/"+name+"/eviction", "{metadata: {name: "+name+"}, "+fields+"}")
}

func TestWhichPodsASpentBudgetHolds(t *testing.T) {
	const (
		all     = "selector: {}"
		unready = `{"phase": "Running"}`
		met     = `{"observedGeneration": 1, "currentHealthy": 1, "desiredHealthy": 1}`
		unmet   = `{"observedGeneration": 1, "desiredHealthy": 1}`
	)
	for _, c := range []struct {
		name, pod, spec, status string
		held                    bool
	}{
		{"ready", readyPodStatus, all, met, true},
		{"ready, and the budget not yet worked out", readyPodStatus, all, `{"disruptionsAllowed": 1}`, true},
		{"ready, under AlwaysAllow", readyPodStatus, all + ", unhealthyPodEvictionPolicy: AlwaysAllow", met, true},
		{"not selected", readyPodStatus, "selector: {matchLabels: {app: b}}", met, false},
		{"no selector", readyPodStatus, "", met, false},
		{"pending", `{"phase": "Pending"}`, all, unmet, false},
		{"unready, with enough others", unready, all, met, false},
		{"unready, with too few others", unready, all, unmet, true},
		{"unready, under AlwaysAllow", unready, all + ", unhealthyPodEvictionPolicy: AlwaysAllow", unmet, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			a := open(t, registry.Options{})
			a.addGuardedPod("a", c.pod)
			a.addBudget("guard", c.spec, c.status)
			if answer := a.evict("a", ""); c.held {
				answer.fails(429, "disruption budget")
			} else {
				answer.ok()
			}
			if deleted := a.get("v1 pods default/a").ok().Get("metadata.deletionTimestamp").Exists(); deleted == c.held {
				t.Errorf("deleted = %v", deleted)
			}
			a.get(guardingBudget).has("status.disruptedPods", "")
		})
	}
}

func TestOnlyARealEvictionSpendsTheBudget(t *testing.T) {
	a := open(t, registry.Options{})
	version := a.addGuardedPod("a", readyPodStatus).Get("metadata.resourceVersion").String()
	a.addBudget("guard", "selector: {}", roomForOne)

	a.evict("a", "deleteOptions: {dryRun: [All]}").ok()
	a.evict("a", "deleteOptions: {preconditions: {uid: other}}").fails(409, "UID")
	a.evict("a", "deleteOptions: {preconditions: {resourceVersion: '1'}}").fails(409, "ResourceVersion")
	a.create("v1 pods default/a/eviction", "metadata: {name: b}").fails(400)
	a.get("v1 pods default/a").has("metadata.resourceVersion", version)
	a.get(guardingBudget).has("status.disruptionsAllowed", "1")

	a.evict("a", "apiVersion: policy/v1beta1, kind: Eviction, deleteOptions: {gracePeriodSeconds: 7, preconditions: {resourceVersion: '"+version+"'}}").ok()
	a.get("v1 pods default/a").has("metadata.deletionGracePeriodSeconds", "7").
		has(`status.conditions.#(type=="DisruptionTarget").reason`, "EvictionByEvictionAPI")
	a.get(guardingBudget).has("status.disruptionsAllowed", "0").has("status.disruptedPods.@keys", `["a"]`).
		has("status.conditions.0.reason", "InsufficientPods")
	a.evict("a", "").ok()
}

func TestAPodUnderTwoBudgetsCannotBeEvicted(t *testing.T) {
	a := open(t, registry.Options{})
	a.addGuardedPod("a", readyPodStatus)
	a.addBudget("one", "selector: {}", roomForOne)
	a.addBudget("two", "selector: {}", roomForOne)
	a.evict("a", "").fails(500, "more than one PodDisruptionBudget")
}

func TestConcurrentEvictionsNeverOverdrawABudget(t *testing.T) {
	const pods, allowed = 20, 5
	a := open(t, registry.Options{})
	a.addBudget("guard", "selector: {}", fmt.Sprintf(`{"observedGeneration": 1, "disruptionsAllowed": %d}`, allowed))
	for i := range pods {
		a.addGuardedPod(fmt.Sprint("p", i), readyPodStatus)
	}
	var evicted atomic.Int32
	var evictions sync.WaitGroup
	for i := range pods {
		evictions.Go(func() {
			if err := a.evict(fmt.Sprint("p", i), "").err; err == nil {
				evicted.Add(1)
			} else if !apierrors.IsTooManyRequests(err) {
				t.Error(err)
			}
		})
	}
	evictions.Wait()
	if evicted.Load() != allowed {
		t.Errorf("%d pods were evicted, want %d", evicted.Load(), allowed)
	}
	a.get(guardingBudget).has("status.disruptionsAllowed", "0").has("status.disruptedPods.@keys.#", fmt.Sprint(allowed))
}
