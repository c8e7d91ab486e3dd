package explore

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mini-apiserver/mini-apiserver/internal/explore/oracle"
	"github.com/mini-apiserver/mini-apiserver/internal/harness"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// Kind is a kind of plan. docs/explore.md describes each.
type Kind string

// The kinds of plans.
const (
	Undisturbed Kind = "undisturbed"
	Restart     Kind = "restart"
	Crash       Kind = "crash"
	Fail        Kind = "fail"
	Lose        Kind = "lose"
	Conflict    Kind = "conflict"
	Lag         Kind = "lag"
	Gap         Kind = "gap"
	Down        Kind = "down"
	Stale       Kind = "stale"
	Drift       Kind = "drift"
	Fresh       Kind = "fresh"
)

var kinds = []Kind{Restart, Crash, Fail, Lose, Conflict, Lag, Gap, Down, Stale, Drift, Fresh}

// mayBeIntended reports the kinds that can flag a controller's design, such as a volume that it retains.
func (k Kind) mayBeIntended() bool { return k == Drift || k == Fresh }

// plan is one way to disturb one step.
type plan struct {
	step *step
	kind Kind
	// target tells the plan from others of its step and kind.
	target string
	// fault says in words what happens.
	fault string
	// skip, if set, is why the plan cannot be tried.
	skip string

	from      *checkpoint
	reference oracle.Reference
	// disturb takes the run up to where the controller is left alone to recover.
	disturb func(*trial) error
	// control is the same run without the fault.
	control control
	// child is the label of the object that a drift deletes.
	child string
	// isSuspect is set once a run of the plan has stayed in a wrong state.
	isSuspect bool
	// yield, if set, lets another plan start while this one waits.
	yield func()
}

// name holds nothing that is generated, so that it means the same in the next exploration.
func (p *plan) name() string {
	target := strings.Trim(strings.NewReplacer("/", "-", "*", "").Replace(p.target), "-")
	return strings.TrimSuffix(fmt.Sprintf("step%d/%s@%s", p.step.number, p.kind, target), "@")
}

// during returns a plan that disturbs a step while it happens.
func during(s *step, kind Kind, target, fault string, disturb func(*trial) error) *plan {
	return &plan{
		step: s, kind: kind, target: target, fault: fault, disturb: disturb,
		from: s.before, reference: s.reference, control: control{s, stepAlone},
	}
}

// after returns a plan that disturbs the state that a step has led to.
func after(s *step, kind Kind, target, fault string, disturb func(*trial) error) *plan {
	return &plan{
		step: s, kind: kind, target: target, fault: fault, disturb: disturb,
		from: s.after, reference: s.reference.Unchanged(), control: control{s, noStep},
	}
}

// plans returns them in an order that spreads a small budget over all steps and kinds.
func (e *explorer) plans() []*plan {
	var plans []*plan
	for _, s := range e.steps[1:] {
		plans = append(plans, e.restartPlans(s)...)
		plans = append(plans, writePlans(s)...)
		plans = append(plans, watchPlans(s)...)
		plans = append(plans, during(s, Down, "", "the controller is off while the step happens", (*trial).down))
		plans = append(plans, e.stalePlans(s)...)
		plans = append(plans, e.driftPlans(s)...)
		if s.number > 1 { // the first step has no history
			plans = append(plans, e.freshPlan(s))
		}
	}
	names, counts, ranks := map[string]bool{}, map[string]int{}, map[*plan]int{}
	plans = slices.DeleteFunc(plans, func(p *plan) bool {
		if names[p.name()] {
			return true
		}
		names[p.name()] = true
		group := fmt.Sprint(p.step.number, p.kind)
		counts[group]++
		if p.kind != Restart { // these go first, so that no other fault is blamed for what a mere restart does
			ranks[p] = counts[group]
		}
		return false
	})
	slices.SortStableFunc(plans, func(a, b *plan) int { return cmp.Compare(ranks[a], ranks[b]) })
	return plans
}

func (e *explorer) restartPlans(s *step) []*plan {
	plans := []*plan{during(s, Restart, "before", "the controller is restarted before the step", (*trial).startAndSend)}
	if s.number == len(e.steps)-1 {
		plans = append(plans,
			after(s, Restart, "after", "the controller is restarted after the step", (*trial).startAndSettle))
	}
	for _, p := range plans {
		p.control = control{s, noRestart}
	}
	return plans
}

// writePlans are for the writes of all the undisturbed runs, whose number varies with the timing.
func writePlans(s *step) []*plan {
	const maxRepeats = 10 // a controller on a schedule would never run out of them
	var plans []*plan
	for _, write := range slices.Concat(s.writes...) {
		resource, _, _ := strings.Cut(write.Resource, "/")
		namespace, name, _ := strings.Cut(write.Object, "/")
		if s.after.locks[storage.Key{Resource: resource, Namespace: namespace, Name: name}] {
			continue
		}
		target, words := nameWrite(s, write)
		add := func(kind Kind, fault string, crash harness.Crash) {
			crash.At = write
			disturb := func(t *trial) error { return t.atWrite(crash) }
			p := during(s, kind, target, fmt.Sprintf(fault, words), disturb)
			if write.Count > maxRepeats {
				p.skip = fmt.Sprintf("only the first %d of the same write in a step are disturbed", maxRepeats)
			}
			plans = append(plans, p)
		}
		add(Crash, "the controller is killed just after its %s, and started again",
			harness.Crash{Effect: harness.LoseAnswer})
		add(Fail, "its %s fails with 500", harness.Crash{Effect: harness.Fail})
		add(Lose, "its %s is done, but the response is lost", harness.Crash{Effect: harness.LoseAnswer, Lag: true})
		if write.Verb == "update" || write.Verb == "patch" {
			add(Conflict, "someone else writes just before its %s", harness.Crash{Effect: harness.Conflict})
		}
	}
	return plans
}

// nameWrite names a write by its object, unless the undisturbed runs show that name to be generated.
func nameWrite(s *step, write harness.CrashPoint) (target, words string) {
	isGenerated := slices.ContainsFunc(s.writes, func(writes []harness.CrashPoint) bool {
		return !slices.ContainsFunc(writes, func(other harness.CrashPoint) bool { return other.Object == write.Object })
	})
	object, count := strings.TrimPrefix(strings.TrimPrefix(write.Object+"/", "default/"), "/"), write.Count
	if isGenerated {
		object, count = "", write.Ordinal
	}
	words = strings.TrimSpace(fmt.Sprintf("%s of %s %s", write.Verb, write.Resource, strings.TrimSuffix(object, "/")))
	if count > 1 {
		words += fmt.Sprintf(" (number %d)", count)
	}
	return fmt.Sprintf("%s/%s/%s%d", write.Verb, write.Resource, object, count), words
}

func watchPlans(s *step) []*plan {
	var plans []*plan
	for _, resource := range slices.Sorted(maps.Keys(s.watched)) {
		if !s.activity.changed[resource] {
			continue
		}
		plans = append(plans,
			during(s, Lag, resource, "its cache of "+resource+" lags", func(t *trial) error { return t.lag(resource) }),
			during(s, Gap, resource, "its watch of "+resource+" misses the step's events, and ends with 410",
				func(t *trial) error { return t.gap(resource) }))
	}
	return plans
}

// WatchListVariable turns client-go's streaming lists on or off. With them, no stale plan can be tried.
const WatchListVariable = "KUBE_FEATURE_WatchListClient"

// stalePlans are for the controller's deletes whose name this step has put to use again.
func (e *explorer) stalePlans(s *step) []*plan {
	var plans []*plan
	for _, earlier := range e.steps[1 : s.number+1] {
		for _, d := range earlier.activity.deletions {
			object, exists := s.after.state[d.key]
			old, existed := s.before.state[d.key]
			if !exists || existed && old.UID == object.UID {
				continue
			}
			label := oracle.Label(d.key)
			p := after(s, Stale, fmt.Sprintf("step%d/%s", earlier.number, label),
				fmt.Sprintf("the controller is restarted with a cache from just before it deleted %s in step %d",
					label, earlier.number),
				func(t *trial) error { return t.stale(d.before) })
			if !e.mayReadStale {
				p.skip = "the controller starts from consistent reads, so its cache cannot go back in time; " +
					WatchListVariable + "=false makes client-go read as it does without streaming lists"
			}
			plans = append(plans, p)
		}
	}
	return plans
}

// driftPlans are for the children that the controller created or changed in this step.
func (e *explorer) driftPlans(s *step) []*plan {
	var plans []*plan
	for key := range s.activity.written {
		object, exists := s.after.state[key]
		if !exists || object.Author != oracle.Controller || object.IsTerminating() {
			continue
		}
		label := s.reference.Label(key)
		p := after(s, Drift, label, "someone deletes "+label, func(t *trial) error { return t.drift(key) })
		p.child, p.reference.Regenerated = label, true
		if e.isIgnored(Drift, label) {
			p.skip = "the child is ignored"
		} else if key.Resource == "namespaces" || strings.HasPrefix(key.Resource, "customresourcedefinitions") {
			p.skip = "deleting a namespace or a CRD would take other objects with it"
		}
		plans = append(plans, p)
	}
	slices.SortFunc(plans, func(a, b *plan) int { return strings.Compare(a.target, b.target) })
	return plans
}

func (e *explorer) freshPlan(s *step) *plan {
	start := e.steps[0].after
	var steps []*step
	p := after(s, Fresh, "", "the scenario's objects, as they now are, are given to a new cluster",
		func(t *trial) error { return t.fresh(steps) })
	p.from, p.reference.Regenerated = start, true
	deletesClaims := false
	for _, earlier := range e.steps[1 : s.number+1] {
		target, existed := earlier.before.state[earlier.target]
		_, wasThereAtStart := start.state[earlier.target]
		if !existed || wasThereAtStart || target.Author == oracle.User {
			steps = append(steps, earlier)
		} else if now, exists := s.after.state[earlier.target]; exists && now.UID == target.UID {
			p.skip = "the scenario has edited an object that it did not create"
		}
		deletesClaims = deletesClaims || slices.ContainsFunc(earlier.activity.deletions, func(d deletion) bool {
			return d.key.Resource == "persistentvolumeclaims"
		})
	}
	if !deletesClaims { // then it is Kubernetes that retains a StatefulSet's claims, not the controller
		p.reference.BuiltIn = maps.Clone(p.reference.BuiltIn)
		delete(p.reference.BuiltIn, "persistentvolumeclaims")
	}
	return p
}
