package admission

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	psa "k8s.io/pod-security-admission/api"
	"k8s.io/pod-security-admission/policy"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kinds/core/pods"
)

// podSecurity holds pods to the Pod Security Standard that their namespace's labels name.
func podSecurity() kind.Plugin {
	return kind.Plugin{Name: "PodSecurity", Validate: func(w *kind.Write) error {
		switch object := w.Object.(type) {
		case *corev1.Namespace:
			if w.Subresource == "" {
				return checkSecurityLabels(w, object)
			}
		case *corev1.Pod:
			if old, _ := w.Old.(*corev1.Pod); old == nil || !slices.Equal(imagesOf(object), imagesOf(old)) {
				return enforceSecurity(w, object)
			}
		default:
			if template := apiutil.PodTemplateOf(object); template != nil && w.Subresource == "" {
				warnAboutViolations(w, namespaceStandards(w).Warn, &template.ObjectMeta, &template.Spec)
			}
		}
		return nil
	}}
}

var securityEvaluator = sync.OnceValue(func() policy.Evaluator {
	evaluator, err := policy.NewEvaluator(policy.DefaultChecks(), nil)
	if err != nil {
		panic(fmt.Sprintf("the library's own pod security checks are not valid: %v", err))
	}
	return evaluator
})

func evaluateSecurity(
	w *kind.Write, standard psa.LevelVersion, metadata *metav1.ObjectMeta, spec *corev1.PodSpec,
) policy.AggregateCheckResult {
	if standard.Level == psa.LevelPrivileged {
		return policy.AggregateCheckResult{Allowed: true}
	}
	if release := psa.MajorMinorVersion(1, w.Cluster.Settings().Profile.Minor()); release.Older(standard.Version) {
		standard.Version = release
	}
	return policy.AggregateCheckResults(securityEvaluator().EvaluatePod(standard, metadata, spec))
}

func standardsOf(labels map[string]string) (psa.Policy, field.ErrorList) {
	open := psa.LevelVersion{Level: psa.LevelPrivileged, Version: psa.LatestVersion()}
	return psa.PolicyToEvaluate(labels, psa.Policy{Enforce: open, Audit: open, Warn: open})
}

func namespaceStandards(w *kind.Write) psa.Policy {
	var labels map[string]string
	if namespace := kind.Get[corev1.Namespace](w.Cluster, "namespaces", "", w.Namespace); namespace != nil {
		labels = namespace.Labels
	}
	standards, _ := standardsOf(labels) // a label that is not valid counts as the strictest
	return standards
}

// imagesOf lists what an update must change for the pod to be validated again.
func imagesOf(pod *corev1.Pod) (images []string) {
	for _, container := range pods.AllContainers(&pod.Spec) {
		images = append(images, container.Image)
	}
	return images
}

func enforceSecurity(w *kind.Write, pod *corev1.Pod) error {
	standards := namespaceStandards(w)
	if result := evaluateSecurity(w, standards.Enforce, &pod.ObjectMeta, &pod.Spec); !result.Allowed {
		return w.Forbidden(fmt.Errorf("violates PodSecurity %q: %s", standards.Enforce, result.ForbiddenDetail()))
	}
	if standards.Warn != standards.Enforce {
		warnAboutViolations(w, standards.Warn, &pod.ObjectMeta, &pod.Spec)
	}
	return nil
}

func warnAboutViolations(w *kind.Write, standard psa.LevelVersion, metadata *metav1.ObjectMeta, spec *corev1.PodSpec) {
	if result := evaluateSecurity(w, standard, metadata, spec); !result.Allowed {
		w.Warn(fmt.Sprintf("would violate PodSecurity %q: %s", standard, result.ForbiddenDetail()))
	}
}

func checkSecurityLabels(w *kind.Write, namespace *corev1.Namespace) error {
	standards, errs := standardsOf(namespace.Labels)
	if w.Old == nil {
		return w.Invalid(errs...)
	}
	before, oldErrs := standardsOf(w.Old.GetLabels())
	if len(errs) > 0 && !equality.Semantic.DeepEqual(errs, oldErrs) {
		return w.Invalid(errs...)
	}
	now, was := standards.Enforce, before.Enforce
	if now.Level != psa.LevelPrivileged && (now.Version != was.Version || psa.CompareLevels(now.Level, was.Level) > 0) {
		warnAboutExistingPods(w, namespace.Name, now)
	}
	return nil
}

// warnAboutExistingPods gives one warning for each set of reasons, and names the first pod that has it.
func warnAboutExistingPods(w *kind.Write, namespace string, standard psa.LevelVersion) {
	offenders := map[string][]string{}
	for _, pod := range kind.List[corev1.Pod](w.Cluster, "pods", namespace) {
		if result := evaluateSecurity(w, standard, &pod.ObjectMeta, &pod.Spec); !result.Allowed {
			reasons := result.ForbiddenReason()
			offenders[reasons] = append(offenders[reasons], pod.Name)
		}
	}
	if len(offenders) == 0 {
		return
	}
	w.Warn(fmt.Sprintf("existing pods in namespace %q violate the new PodSecurity enforce level %q", namespace, standard))
	byFirstPod := func(a, b string) int { return slices.Compare(offenders[a], offenders[b]) }
	for _, reasons := range slices.SortedFunc(maps.Keys(offenders), byFirstPod) {
		switch names := offenders[reasons]; len(names) {
		case 1:
			w.Warn(fmt.Sprintf("%s: %s", names[0], reasons))
		case 2:
			w.Warn(fmt.Sprintf("%s (and 1 other pod): %s", names[0], reasons))
		default:
			w.Warn(fmt.Sprintf("%s (and %d other pods): %s", names[0], len(names)-1, reasons))
		}
	}
}
