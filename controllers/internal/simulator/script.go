package simulator

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

const (
	prefix  = "mini-apiserver.io/"
	forever = 100 * 365 * 24 * time.Hour
)

// use is a rate of CPU and an amount of memory.
type use struct{ nanoCores, bytes uint64 }

// behavior is what one container does.
type behavior struct {
	startDelay, readyDelay, runFor, stopDelay time.Duration
	exitCode                                  int32
	ready, pulls                              bool
	use
}

// script is what a pod's annotations ask for.
type script struct {
	behavior
	// container is the only one that is directed. By default all but the init containers are.
	container string
	// completes says that the pod is there to do a task, so its containers exit unless told otherwise.
	completes bool
}

func usualBehavior(exits bool) behavior {
	b := behavior{runFor: forever, ready: true, pulls: true, use: use{nanoCores: 1e6, bytes: 16 << 20}}
	if exits {
		b.runFor = 0
	}
	return b
}

// scriptOf returns what could be read, and the faults of the rest.
func scriptOf(pod *corev1.Pod) (script, error) {
	owner := metav1.GetControllerOfNoCopy(pod)
	s := script{
		completes: owner != nil && owner.Kind == "Job" || metav1.HasAnnotation(pod.ObjectMeta, "helm.sh/hook") && pod.Spec.RestartPolicy != corev1.RestartPolicyAlways,
		container: pod.Annotations[prefix+"container"],
	}
	init := slices.IndexFunc(pod.Spec.InitContainers, func(c corev1.Container) bool { return c.Name == s.container })
	exits := s.completes
	if init >= 0 {
		exits = !apiutil.IsSidecar(&pod.Spec.InitContainers[init])
	}
	s.behavior = usualBehavior(exits || metav1.HasAnnotation(pod.ObjectMeta, prefix+"exit-code"))
	err := readAnnotations(pod.Annotations, func() readers {
		return readers{
			"start-delay": duration(&s.startDelay), "ready-delay": duration(&s.readyDelay), "run-for": duration(&s.runFor),
			"stop-delay": duration(&s.stopDelay), "ready": choice(&s.ready, "true", "false"), "image-pull": choice(&s.pulls, "succeed", "fail"),
			"cpu": amount(&s.nanoCores, resource.Nano), "memory": amount(&s.bytes, 0),
			"exit-code": func(text string) error {
				code, err := strconv.ParseUint(text, 10, 8)
				if err != nil {
					return errors.New("is not a number from 0 to 255")
				}
				s.exitCode = int32(code)
				return nil
			},
			"container": func(name string) error {
				if init < 0 && !slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == name }) {
					return errors.New("is not one of the pod's containers")
				}
				return nil
			},
		}
	})
	return s, err
}

func (s *script) behaviorOf(container *corev1.Container, role role) behavior {
	if container.Name == s.container || s.container == "" && role == regular {
		return s.behavior
	}
	return usualBehavior(role == initial || role == regular && s.completes)
}

// nodeScript is what a node's annotations ask for. Its use comes on top of its pods'.
type nodeScript struct {
	stopped bool
	use
}

func nodeScriptOf(node *corev1.Node) (nodeScript, error) {
	s := nodeScript{use: use{nanoCores: 50e6, bytes: 512 << 20}}
	err := readAnnotations(node.Annotations, func() readers {
		return readers{"stopped": choice(&s.stopped, "true", "false"), "cpu": amount(&s.nanoCores, resource.Nano), "memory": amount(&s.bytes, 0)}
	})
	return s, err
}

func sameScript(a, b *corev1.Node) bool { return maps.Equal(a.Annotations, b.Annotations) }

// readers are by an annotation's name without the prefix. One that fails leaves its value alone.
type readers map[string]func(text string) error

// readAnnotations makes the readers only if there is something to read, which for most objects there is not.
func readAnnotations(annotations map[string]string, known func() readers) error {
	var errs []string
	for key, text := range annotations {
		name, ours := strings.CutPrefix(key, prefix)
		if !ours {
			continue
		}
		if read := known()[name]; read == nil {
			errs = append(errs, fmt.Sprintf("annotation %s is unknown; there are: %s", key, strings.Join(slices.Sorted(maps.Keys(known())), ", ")))
		} else if err := read(text); err != nil {
			errs = append(errs, fmt.Sprintf("annotation %s: %.60q %v", key, text, err))
		}
	}
	if errs == nil {
		return nil
	}
	slices.Sort(errs)
	return errors.New(strings.Join(errs, "; "))
}

func duration(to *time.Duration) func(string) error {
	return func(text string) error {
		d, err := time.ParseDuration(text)
		if text == "forever" {
			d = forever
		} else if err != nil || d < 0 || d%time.Second != 0 { // a status tells time in seconds
			return errors.New(`is not a duration in whole seconds, such as "30s" or "forever"`)
		}
		*to = min(d, forever)
		return nil
	}
}

func choice(to *bool, yes, no string) func(string) error {
	return func(text string) error {
		if text != yes && text != no {
			return fmt.Errorf("is neither %q nor %q", yes, no)
		}
		*to = text == yes
		return nil
	}
}

func amount(to *uint64, scale resource.Scale) func(string) error {
	const most = 1 << 50 // sums over a node stay clear of an overflow
	return func(text string) error {
		parsed, err := apiutil.ParseQuantity(text)
		if err != nil || parsed.Sign() < 0 {
			return errors.New(`is not a quantity, such as "250m" of CPU or "64Mi" of memory`)
		}
		if limit := resource.NewScaledQuantity(most, scale); parsed.AsApproximateFloat64() > limit.AsApproximateFloat64() {
			return errors.New("is too large")
		}
		*to = uint64(parsed.ScaledValue(scale))
		return nil
	}
}
