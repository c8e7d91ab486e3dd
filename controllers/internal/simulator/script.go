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

// usage is a rate of CPU and an amount of memory.
type usage struct{ nanoCores, bytes uint64 }

// behavior is what one container does.
type behavior struct {
	startDelay, readyDelay, runFor, stopDelay time.Duration
	exitCode                                  int32
	ready, pulls                              bool
	usage
}

// script is what a pod's annotations ask for.
type script struct {
	behavior
	// container names the one container that the behavior applies to. By default it applies to all regular ones.
	container string
	// completes is set for the pod of a Job or a Helm hook, whose containers exit by default.
	completes bool
}

func defaultBehavior(exits bool) behavior {
	b := behavior{runFor: forever, ready: true, pulls: true, usage: usage{nanoCores: 1e6, bytes: 16 << 20}}
	if exits {
		b.runFor = 0
	}
	return b
}

// scriptOf reads a pod's annotations. An invalid one is reported in the error, and leaves its default in place.
func scriptOf(pod *corev1.Pod) (script, error) {
	owner := metav1.GetControllerOfNoCopy(pod)
	isJob := owner != nil && owner.Kind == "Job"
	isHook := metav1.HasAnnotation(pod.ObjectMeta, "helm.sh/hook") && pod.Spec.RestartPolicy != corev1.RestartPolicyAlways
	s := script{completes: isJob || isHook, container: pod.Annotations[prefix+"container"]}
	init := slices.IndexFunc(pod.Spec.InitContainers, func(c corev1.Container) bool { return c.Name == s.container })
	exits := s.completes
	if init >= 0 {
		exits = !apiutil.IsSidecar(&pod.Spec.InitContainers[init])
	}
	s.behavior = defaultBehavior(exits || metav1.HasAnnotation(pod.ObjectMeta, prefix+"exit-code"))
	err := readAnnotations(pod.Annotations, func() readers {
		return readers{
			"start-delay": duration(&s.startDelay),
			"ready-delay": duration(&s.readyDelay),
			"run-for":     duration(&s.runFor),
			"stop-delay":  duration(&s.stopDelay),
			"ready":       choice(&s.ready, "true", "false"),
			"image-pull":  choice(&s.pulls, "succeed", "fail"),
			"cpu":         amount(&s.nanoCores, resource.Nano),
			"memory":      amount(&s.bytes, 0),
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
	return defaultBehavior(role == initContainer || role == regular && s.completes)
}

// nodeScript is what a node's annotations ask for. Its usage comes on top of its pods'.
type nodeScript struct {
	stopped bool
	usage
}

func nodeScriptOf(node *corev1.Node) (nodeScript, error) {
	memory := uint64(max(node.Status.Capacity.Memory().Value(), 0))
	s := nodeScript{usage: usage{nanoCores: 50e6, bytes: min(512<<20, memory/16)}}
	err := readAnnotations(node.Annotations, func() readers {
		return readers{
			"stopped": choice(&s.stopped, "true", "false"),
			"cpu":     amount(&s.nanoCores, resource.Nano),
			"memory":  amount(&s.bytes, 0),
		}
	})
	return s, err
}

// readers maps an annotation's name, without the prefix, to its parser. A parser that fails sets nothing.
type readers map[string]func(text string) error

// readAnnotations builds the readers lazily, as most objects have none of these annotations.
func readAnnotations(annotations map[string]string, known func() readers) error {
	var errs []string
	for key, text := range annotations {
		name, ours := strings.CutPrefix(key, prefix)
		if !ours {
			continue
		}
		if read := known()[name]; read == nil {
			names := strings.Join(slices.Sorted(maps.Keys(known())), ", ")
			errs = append(errs, fmt.Sprintf("annotation %s is unknown; there are: %s", key, names))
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
		} else if err != nil || d < 0 || d%time.Second != 0 { // a status has no finer timestamps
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
	const maxAmount = 1 << 50 // sums over a node stay clear of an overflow
	return func(text string) error {
		parsed, err := apiutil.ParseQuantity(text)
		if err != nil || parsed.Sign() < 0 {
			return errors.New(`is not a quantity, such as "250m" of CPU or "64Mi" of memory`)
		}
		limit := resource.NewScaledQuantity(maxAmount, scale)
		if parsed.AsApproximateFloat64() > limit.AsApproximateFloat64() {
			return errors.New("is too large")
		}
		*to = uint64(parsed.ScaledValue(scale))
		return nil
	}
}
