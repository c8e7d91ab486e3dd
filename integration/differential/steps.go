package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
)

// step is something that a user or a kubelet does. It must make sense after any other steps, as shrinking drops some.
type step struct {
	text string
	do   func(*space) error
}

// then makes one step of two, with time between them for the caches to see the first.
func (first step) then(second step) step {
	return step{first.text + ", then " + second.text, func(s *space) error {
		err := first.do(s)
		time.Sleep(5 * beatInterval)
		return errors.Join(err, second.do(s))
	}}
}

func texts(steps []step) (lines []string) {
	for _, step := range steps {
		lines = append(lines, step.text)
	}
	return lines
}

func oneLine(format string, args ...any) string {
	return strings.Join(strings.Fields(fmt.Sprintf(format, args...)), " ")
}

func create(resource, format string, args ...any) step {
	body := oneLine(format, args...)
	return step{"create " + resource + " " + body, func(s *space) error { return s.create(resource, body) }}
}

func patch(path, format string, args ...any) step {
	body := oneLine(format, args...)
	return step{"patch " + path + " " + body, func(s *space) error { return s.patch(path, body) }}
}

// target is the nth object of a resource, counting round. Pods that have not started are left out if others have:
// nothing tells those apart for a controller that has to choose one.
type target struct {
	resource string
	n        int
}

func (t target) String() string { return fmt.Sprintf("%s#%d", t.resource, t.n) }

// step does nothing if there is no such object.
func (t target) step(text string, do func(s *space, path string, o object) error) step {
	return step{fmt.Sprintf("%s: %s", t, text), func(s *space) error {
		objects := s.list(t.resource)
		if slices.ContainsFunc(objects, hasStarted) {
			objects = slices.DeleteFunc(objects, func(o object) bool { return !hasStarted(o) })
		}
		if len(objects) == 0 {
			return nil
		}
		chosen := objects[t.n%len(objects)]
		return do(s, t.resource+"/"+chosen.GetName(), chosen)
	}}
}

func (t target) patch(format string, args ...any) step { return t.patchAt("", format, args...) }

func (t target) patchAt(subresource, format string, args ...any) step {
	body := oneLine(format, args...)
	return t.step("patch"+subresource+" "+body, func(s *space, path string, _ object) error {
		return s.patch(path+subresource, body)
	})
}

func (t target) delete(policy metav1.DeletionPropagation) step {
	return t.step("delete "+string(policy), func(s *space, path string, _ object) error {
		return s.delete(path, metav1.DeleteOptions{PropagationPolicy: &policy})
	})
}

func (t target) forceDelete() step {
	return t.step("force delete", func(s *space, path string, _ object) error { return s.forceDelete(path) })
}

func (s *space) forceDelete(path string) error {
	return s.delete(path, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))})
}

func (t target) evict() step {
	return t.step("evict", func(s *space, path string, pod object) error {
		return s.create(path+"/eviction", "{apiVersion: policy/v1, kind: Eviction, metadata: {name: "+pod.GetName()+"}}")
	})
}

// own creates RESOURCE, or patches RESOURCE/NAME, with YAML that has $OWNER for a controller's reference to the target.
// The changes are YAML too, and replace fields of that reference.
func (t target) own(changes, path, body string) step {
	return t.step(oneLine("as $OWNER {%s} of %s %s", changes, path, body), func(s *space, _ string, owner object) error {
		reference := metav1.NewControllerRef(owner, owner.GroupVersionKind())
		if err := json.Unmarshal(s.toJSON("{"+changes+"}"), reference); err != nil {
			panic(err) // as in toJSON
		}
		body := strings.ReplaceAll(body, "$OWNER", compact(reference))
		if strings.Contains(path, "/") {
			return s.patch(path, body)
		}
		return s.create(path, body)
	})
}

const finalizer = "example.com/hold"

func (t target) hold() step { return t.patch("{metadata: {finalizers: [%s]}}", finalizer) }

func releaseHolds(resource string) step {
	return step{"remove the finalizer from all " + resource, func(s *space) (err error) {
		for _, o := range s.list(resource) {
			if slices.Contains(o.GetFinalizers(), finalizer) {
				err = errors.Join(err, s.patch(resource+"/"+o.GetName(),
					"{metadata: {$deleteFromPrimitiveList/finalizers: ["+finalizer+"]}}"))
			}
		}
		return err
	}}
}

func hasStarted(pod object) bool { return get[string](pod, "status.podIP") != "" }

func isRunnable(pod object) bool {
	phase := get[string](pod, "status.phase")
	return get[string](pod, "spec.nodeName") != "" && (phase == "Pending" || phase == "Running")
}

// longAgo is the time of failures, so that a Job's back-off is over at once.
const longAgo = `"2020-01-01T00:00:00Z"`

// runKubelet ends and removes the pods that are being deleted, and starts up to n of the others.
func runKubelet(n int) step {
	return step{fmt.Sprintf("kubelet: stop terminating pods, and start up to %d", n), func(s *space) error {
		var errs []error
		left := n
		for _, pod := range s.list("pods") {
			path := "pods/" + pod.GetName()
			switch grace := pod.GetDeletionGracePeriodSeconds(); {
			case grace != nil && isRunnable(pod):
				errs = append(errs, s.endPod(path, 137), s.forceDelete(path))
			case grace != nil && *grace > 0:
				errs = append(errs, s.forceDelete(path))
			case isRunnable(pod) && !hasStarted(pod) && left > 0:
				left--
				errs = append(errs, s.startPod(path))
			}
		}
		return utilerrors.FilterOut(utilerrors.NewAggregate(errs), apierrors.IsNotFound)
	}}
}

// startPod gives each pod half the age of the one before, since a ReplicaSet picks at random among pods of like age.
func (s *space) startPod(path string) error {
	s.started++
	since := time.Now().Add(-time.Second << (30 - s.started%20)).UTC().Format(time.RFC3339)
	return s.patch(path+"/status", fmt.Sprintf(`{status: {phase: Running, podIP: 10.1.0.%d,
	  conditions: [{type: Ready, status: "True", lastTransitionTime: %q}]}}`, 100+s.started, since))
}

func (s *space) endPod(path string, exitCode int) error {
	phase := "Failed"
	if exitCode == 0 {
		phase = "Succeeded"
	}
	return s.patch(path+"/status", fmt.Sprintf(`{status: {phase: %s, conditions: [{type: Ready, status: "False"}],
	  containerStatuses: [{name: c, state: {terminated: {exitCode: %d, finishedAt: %s}}}]}}`, phase, exitCode, longAgo))
}

func (t target) exit(code int) step {
	return t.step(fmt.Sprint("exit with ", code), func(s *space, path string, pod object) error {
		if !isRunnable(pod) {
			return nil
		}
		return s.endPod(path, code)
	})
}
