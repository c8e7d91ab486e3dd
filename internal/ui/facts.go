package ui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/internal/codec"
	"github.com/mini-apiserver/mini-apiserver/internal/ui/manifest"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// The tones of a status. Most objects have none.
const (
	toneGood = "good"
	toneBusy = "busy"
	toneBad  = "bad"
)

type status struct {
	Text string `json:"text"`
	Tone string `json:"tone"`
}

// facts is what the views that go over many objects need of each. It is worked out once for a revision.
type facts struct {
	uid     string
	owners  []metav1.OwnerReference
	created time.Time
	// deleted is the deletion timestamp, or zero.
	deleted time.Time
	status  status
	// trouble is nil if all is well.
	trouble *trouble
	// ready and desired count a workload's pods.
	ready, desired int64
	// node is where a pod holds its requests.
	node     string
	requests amounts
}

// trouble is what is wrong with one object.
type trouble struct {
	// what follows the object's name, and cause is a sentence.
	what, cause string
	since       time.Time
	// patience is how long it is normal.
	patience time.Duration
	// seeEvents means that a warning Event, if there is one, knows the cause better.
	seeEvents bool
}

type factsSlot struct{}

func factsOf(record *storage.Record) *facts {
	known, _ := storage.Derive(record, factsSlot{}, nil, func() (*facts, error) { return readFacts(record), nil })
	return known
}

// pick decodes a part of a stored object. What does not fit, as in a custom resource, stays zero.
func pick[T any](object []byte, path string) *T {
	value := new(T)
	if part := gjson.GetBytes(object, path); part.IsObject() {
		_ = codec.Pick([]byte(part.Raw), value)
	}
	return value
}

// metadata leaves out the managed fields and annotations, which are most of an object's.
type metadata struct {
	UID        string                  `json:"uid"`
	Created    metav1.Time             `json:"creationTimestamp"`
	Deleted    metav1.Time             `json:"deletionTimestamp"`
	Owners     []metav1.OwnerReference `json:"ownerReferences"`
	Finalizers []string                `json:"finalizers"`
	Labels     map[string]string       `json:"labels"`
}

func readFacts(record *storage.Record) *facts {
	meta := pick[metadata](record.Value, "metadata")
	f := &facts{uid: meta.UID, owners: meta.Owners, created: meta.Created.Time, deleted: meta.Deleted.Time}
	switch record.Resource {
	case "pods":
		f.readPod(record.Value)
	case "nodes":
		f.readNode(record.Value)
	case "deployments.apps":
		f.readWorkload(record.Value, "status.readyReplicas", "spec.replicas")
		updated := gjson.GetBytes(record.Value, "status.updatedReplicas").Int()
		if f.status.Tone == toneGood && updated < f.desired { // old pods keep it ready during a rollout
			f.status = status{fmt.Sprintf("%d/%d updated", updated, f.desired), toneBusy}
		}
	case "statefulsets.apps", "replicasets.apps", "replicationcontrollers":
		f.readWorkload(record.Value, "status.readyReplicas", "spec.replicas")
	case "daemonsets.apps":
		f.readWorkload(record.Value, "status.numberReady", "status.desiredNumberScheduled")
	case "jobs.batch":
		f.readJob(record.Value)
	case "secrets", "configmaps", "events", "customresourcedefinitions.apiextensions.k8s.io":
	default:
		f.readConventional(record.Value)
	}
	if !f.deleted.IsZero() {
		f.status, f.trouble = status{"Terminating", toneBusy}, heldDeletion(record, meta)
	}
	f.status.Text = manifest.Shorten(manifest.Redact(f.status.Text), 40)
	return f
}

type condition struct {
	Type    string      `json:"type"`
	Status  string      `json:"status"`
	Reason  string      `json:"reason"`
	Message string      `json:"message"`
	Since   metav1.Time `json:"lastTransitionTime"`
}

type conditions struct {
	Phase string      `json:"phase"`
	All   []condition `json:"conditions"`
}

// find returns nil unless a condition of this type has one of the statuses.
func (c *conditions) find(conditionType string, statuses ...string) *condition {
	i := slices.IndexFunc(c.All, func(c condition) bool {
		return c.Type == conditionType && slices.Contains(statuses, c.Status)
	})
	if i < 0 {
		return nil
	}
	return &c.All[i]
}

func (c *condition) trouble(what string) *trouble {
	cause := cmp.Or(c.Message, c.Reason, "Its condition "+c.Type+" is "+c.Status)
	return &trouble{what: what, cause: cause, since: c.Since.Time}
}

func (f *facts) readNode(object []byte) {
	conditions := pick[conditions](object, "status")
	if c := conditions.find("Ready", "False", "Unknown"); c != nil {
		f.status, f.trouble = status{"NotReady", toneBad}, c.trouble("is not ready")
		return
	}
	for _, resource := range []string{"Memory", "Disk", "PID"} {
		if c := conditions.find(resource+"Pressure", "True"); c != nil {
			f.status, f.trouble = status{c.Type, toneBad}, c.trouble("is under pressure")
			return
		}
	}
	switch {
	case gjson.GetBytes(object, "spec.unschedulable").Bool():
		f.status = status{"Cordoned", toneBusy}
	case conditions.find("Ready", "True") != nil:
		f.status = status{"Ready", toneGood}
	default:
		f.status = status{"Unknown", toneBusy}
	}
}

func (f *facts) readWorkload(object []byte, readyPath, desiredPath string) {
	f.ready, f.desired = gjson.GetBytes(object, readyPath).Int(), gjson.GetBytes(object, desiredPath).Int()
	f.status = status{fmt.Sprintf("%d/%d ready", f.ready, f.desired), toneGood}
	if f.ready < f.desired {
		f.status.Tone = toneBusy
	} else if f.desired == 0 {
		f.status.Tone = ""
	}
	conditions := pick[conditions](object, "status")
	// A ReplicaSet leaves it to its Deployment, which repeats the condition.
	if c := conditions.find("ReplicaFailure", "True"); c != nil && len(f.owners) == 0 {
		f.status.Tone, f.trouble = toneBad, c.trouble("cannot make its pods")
	} else if c := conditions.find("Progressing", "False"); c != nil {
		f.status.Tone, f.trouble = toneBad, c.trouble("has a stalled rollout")
	}
}

func (f *facts) readJob(object []byte) {
	f.ready = gjson.GetBytes(object, "status.succeeded").Int()
	f.desired = max(gjson.GetBytes(object, "spec.completions").Int(), 1)
	conditions := pick[conditions](object, "status")
	switch failed := conditions.find("Failed", "True"); {
	case failed != nil:
		f.status, f.trouble = status{"Failed", toneBad}, failed.trouble("has failed")
	case conditions.find("Complete", "True") != nil:
		f.status = status{"Complete", toneGood}
	case conditions.find("Suspended", "True") != nil:
		f.status = status{Text: "Suspended"}
	default:
		f.status = status{fmt.Sprintf("%d/%d done", f.ready, f.desired), toneBusy}
	}
}

// readConventional reads the phase or the Ready condition that many kinds have, custom ones too.
func (f *facts) readConventional(object []byte) {
	switch conditions := pick[conditions](object, "status"); {
	case conditions.find("Ready", "True") != nil:
		f.status = status{"Ready", toneGood}
	case conditions.find("Ready", "False", "Unknown") != nil:
		f.status = status{"NotReady", toneBusy}
	case conditions.Phase == "Pending":
		f.status = status{conditions.Phase, toneBusy}
	case conditions.Phase == "Failed" || conditions.Phase == "Lost":
		f.status = status{conditions.Phase, toneBad}
	default:
		f.status.Text = conditions.Phase
	}
}

// heldDeletion says what keeps an object that is being deleted.
func heldDeletion(record *storage.Record, meta *metadata) *trouble {
	held := &trouble{what: "is stuck in deletion", since: meta.Deleted.Time, patience: 3 * time.Second}
	switch {
	case len(meta.Finalizers) == 1:
		held.cause = "It is held by the finalizer " + meta.Finalizers[0] + finalizerHint(meta.Finalizers[0])
	case len(meta.Finalizers) > 1:
		held.cause = "It is held by the finalizers " + strings.Join(meta.Finalizers, ", ")
	case record.Resource == "namespaces":
		held.cause = "It is held by its finalizer " + gjson.GetBytes(record.Value, "spec.finalizers.0").Str
		for _, c := range pick[conditions](record.Value, "status").All {
			if c.Status == string(corev1.ConditionTrue) {
				held.cause += ". " + c.Message
			}
		}
	default:
		held.cause = "Its grace period is over, but its node has not confirmed that it has stopped"
	}
	return held
}

func finalizerHint(finalizer string) string {
	switch finalizer {
	case "kubernetes.io/pvc-protection":
		return " for as long as a pod uses it"
	case "kubernetes.io/pv-protection":
		return " for as long as a claim is bound to it"
	case metav1.FinalizerDeleteDependents:
		return " until its dependents are gone"
	default:
		return ", which its controller has not removed"
	}
}
