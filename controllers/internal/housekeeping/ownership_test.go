package housekeeping

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Otherwise a deletion in the foreground would cost the square of the number of dependents.
func TestAWaitingOwnersChangesLeaveItsDependentsAlone(t *testing.T) {
	set, pod, examined := address{Resource: "replicasets.apps"}, address{Resource: "pods"}, map[address]int{}
	o := newOwnership(func(at address) { examined[at]++ })
	o.note(pod, lifecycle{uid: "pod", owners: []metav1.OwnerReference{{UID: "set"}}}, false)

	waiting := lifecycle{uid: "set", deleting: true, finalizers: []string{metav1.FinalizerDeleteDependents}}
	for _, step := range []struct {
		change string
		gone   bool
		want   int
	}{{"begins to wait", false, 1}, {"changes again", false, 0}, {"goes", true, 1}} {
		clear(examined)
		o.note(set, waiting, step.gone)
		if examined[pod] != step.want {
			t.Errorf("when its owner %s, the pod is examined %d times; want %d", step.change, examined[pod], step.want)
		}
	}
}
