package pods

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

func podKind() *kind.Kind {
	return &kind.Kind{
		Type:       kind.TypeOf(corev1.SchemeGroupVersion, defaultPod),
		Plural:     "pods",
		ShortNames: []string{"po"},
		Categories: []string{"all"},
		Namespaced: true,
		Strategy:   kind.Strategy{Prepare: kind.Typed(preparePod), AfterValidate: kind.Typed(checkQOSKept), NewGeneration: kind.SpecChanged},
		Deletion:   kind.Deletion{GracePeriod: gracePeriod, ReturnsObject: true},
		Subresources: append(connections(),
			kind.Status(kind.Typed(preparePodStatus),
				fieldpath.MakePathOrDie("metadata", "deletionTimestamp"), fieldpath.MakePathOrDie("metadata", "ownerReferences")),
			binding(), ephemeralContainers(), eviction(), log(), resize()),
		Fields: []kind.Field{
			{Name: "spec.nodeName", Indexed: true},
			{Name: "spec.host", Paths: []string{"spec.nodeName"}},
			{Name: "spec.restartPolicy"},
			{Name: "spec.schedulerName"},
			{Name: "spec.serviceAccountName"},
			{Name: "spec.hostNetwork", Absent: "false"},
			{Name: "status.phase"},
			{Name: "status.podIP"},
			{Name: "status.podIPs", Paths: []string{}}, // Kubernetes takes it, and compares with an empty value
			{Name: "status.nominatedNodeName"},
		},
		Table:     podTable(),
		InRelease: podInRelease,
	}
}

func podInRelease(k *kind.Kind, p profile.Profile) {
	k.StatusKeepsGatedFields = !p.Enabled("PodStatusDropsGatedFields")
	if !p.Enabled("PodGeneration") {
		k.NewGeneration = nil
	}
	if p.Enabled("PodLevelResources") {
		kind.AlsoDefault(k, func(pod *corev1.Pod) { defaultPodResources(p, pod) })
	}
}

func preparePod(w *kind.Write, pod, old *corev1.Pod) error {
	if old != nil {
		return nil
	}
	p := w.Cluster.Settings().Profile
	if p.Enabled("PodLevelResourcesFixDefaulting") {
		defaultPodLimits(pod)
		defaultPodResources(p, pod)
	}
	pod.Status = corev1.PodStatus{Phase: corev1.PodPending, QOSClass: qosClass(p, &pod.Spec)}
	if len(pod.Spec.SchedulingGates) > 0 {
		apiutil.SetPodCondition(&pod.Status, corev1.PodCondition{
			Type: corev1.PodScheduled, Status: corev1.ConditionFalse,
			Reason: corev1.PodReasonSchedulingGated, Message: "Scheduling is blocked due to non-empty scheduling gates",
		})
	}
	resolveLabelKeys(p, pod)
	if pod.Spec.OS == nil || pod.Spec.OS.Name != corev1.Windows {
		adoptAppArmorAnnotations(pod, w.Warn)
		if p.Enabled("AppArmorAnnotationsFromFields") {
			annotateAppArmorProfiles(pod)
		}
	}
	return nil
}

// resolveLabelKeys turns the label keys that placement rules name into requirements on the pod's own values.
func resolveLabelKeys(p profile.Profile, pod *corev1.Pod) {
	require := func(selector *metav1.LabelSelector, keys []string, operator metav1.LabelSelectorOperator) {
		for _, key := range keys {
			if value, has := pod.Labels[key]; has && selector != nil {
				selector.MatchExpressions = append(selector.MatchExpressions,
					metav1.LabelSelectorRequirement{Key: key, Operator: operator, Values: []string{value}})
			}
		}
	}
	if p.Enabled("MatchLabelKeysInPodTopologySpreadSelectorMerge") {
		for _, constraint := range pod.Spec.TopologySpreadConstraints {
			require(constraint.LabelSelector, constraint.MatchLabelKeys, metav1.LabelSelectorOpIn)
		}
	}
	for _, term := range AffinityTerms(pod.Spec.Affinity) {
		require(term.LabelSelector, term.MatchLabelKeys, metav1.LabelSelectorOpIn)
		require(term.LabelSelector, term.MismatchLabelKeys, metav1.LabelSelectorOpNotIn)
	}
}

// preparePodStatus ignores changes to the deletion time and the owners, and keeps the status fields that older
// kubelets would erase because they do not know them.
func preparePodStatus(w *kind.Write, pod, old *corev1.Pod) error {
	p := w.Cluster.Settings().Profile
	pod.DeletionTimestamp = old.DeletionTimestamp.DeepCopy()
	pod.OwnerReferences = slices.Clone(old.OwnerReferences)
	if p.Enabled("ImmutablePodQOSClass") {
		kind.Fill(&pod.Status.QOSClass, old.Status.QOSClass)
	}
	if p.Enabled("PodStatusKeepsClaims") {
		keepClaimStatuses(&pod.Status, &old.Status)
	}
	kind.Fill(&pod.Status.ObservedGeneration, old.Status.ObservedGeneration)
	for i := range pod.Status.Conditions {
		if before := apiutil.PodCondition(&old.Status, pod.Status.Conditions[i].Type); before != nil {
			kind.Fill(&pod.Status.Conditions[i].ObservedGeneration, before.ObservedGeneration)
		}
	}
	return nil
}

func keepClaimStatuses(status, old *corev1.PodStatus) {
	kind.Fill(&status.ExtendedResourceClaimStatus, old.ExtendedResourceClaimStatus.DeepCopy())
	if status.ResourceClaimStatuses == nil {
		status.ResourceClaimStatuses = slices.Clone(old.ResourceClaimStatuses)
	}
	if status.NodeAllocatableResourceClaimStatuses == nil {
		status.NodeAllocatableResourceClaimStatuses = slices.Clone(old.NodeAllocatableResourceClaimStatuses)
	}
}

func gracePeriod(object kind.Object, requested *int64) int64 {
	pod := object.(*corev1.Pod)
	if pod.Spec.NodeName == "" || apiutil.IsPodTerminal(pod) {
		return 0 // no kubelet has anything to stop
	}
	seconds := *cmp.Or(requested, pod.Spec.TerminationGracePeriodSeconds, new(int64))
	if seconds < 0 {
		return 1
	}
	return seconds
}

// specPart is a subresource through which only some of the spec changes: take copies that from the spec as sent.
func specPart(name string, take func(spec, sent *corev1.PodSpec), owns fieldpath.Filter) kind.Subresource {
	return kind.Subresource{Name: name, Part: &kind.Part{
		Owns: owns,
		Prepare: kind.Typed(func(w *kind.Write, pod, old *corev1.Pod) error {
			sent, kept := pod.Spec, old.DeepCopy()
			pod.Spec, pod.Status = kept.Spec, kept.Status
			metav1.ResetObjectMetaForStatus(pod, kept)
			take(&pod.Spec, &sent)
			if w.Kind.NewGeneration != nil && kind.SpecChanged(pod, old) {
				pod.Generation++
			}
			return nil
		}),
	}}
}

func ephemeralContainers() kind.Subresource {
	return specPart("ephemeralcontainers",
		func(spec, sent *corev1.PodSpec) { spec.EphemeralContainers = sent.EphemeralContainers },
		fieldpath.NewExcludeSetFilter(fieldpath.NewSet(fieldpath.MakePathOrDie("status"))))
}

func resize() kind.Subresource {
	// As on a cluster, the writer comes to manage every field that it sends, even those that are ignored.
	return specPart("resize", func(spec, sent *corev1.PodSpec) {
		spec.Containers = resized(spec.Containers, sent.Containers)
		spec.InitContainers = resized(spec.InitContainers, sent.InitContainers)
		if spec.Resources != nil {
			spec.Resources = sent.Resources
		}
	}, nil)
}

// resized returns the containers with the sizes as sent. Other containers than these are left for validation to refuse.
func resized(containers, sent []corev1.Container) []corev1.Container {
	if !slices.Equal(each(containers, containerName), each(sent, containerName)) {
		return sent
	}
	for i := range containers {
		containers[i].Resources, containers[i].ResizePolicy = sent[i].Resources, sent[i].ResizePolicy
	}
	return containers
}
