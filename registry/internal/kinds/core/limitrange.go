package core

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

func limitRanges() *kind.Kind {
	return &kind.Kind{
		Type:       kind.TypeOf(corev1.SchemeGroupVersion, defaultLimitRange),
		Plural:     "limitranges",
		ShortNames: []string{"limits"},
		Namespaced: true,
		Strategy:   kind.Strategy{Prepare: nameIfNameless, CreatedByUpdate: true},
		Table:      kind.CreationTable(),
	}
}

// nameIfNameless does what Kubernetes does for a LimitRange, and for no other kind.
func nameIfNameless(w *kind.Write) error {
	if w.Name == "" {
		w.Name = string(w.Cluster.Settings().Rand.UID(w.Key()))
		w.Object.SetName(w.Name)
	}
	return nil
}

func defaultLimitRange(limitRange *corev1.LimitRange) {
	for i := range limitRange.Spec.Limits {
		item := &limitRange.Spec.Limits[i]
		if item.Type == corev1.LimitTypeContainer {
			item.Default = firstOfEach(item.Default, item.Max)
			item.DefaultRequest = firstOfEach(item.DefaultRequest, item.Default, item.Min)
		}
		for _, list := range []corev1.ResourceList{item.Max, item.Min, item.Default, item.DefaultRequest, item.MaxLimitRequestRatio} {
			kind.RoundUp(list)
		}
	}
}

// firstOfEach returns every resource of the lists, with the amount from the first list that has it.
func firstOfEach(lists ...corev1.ResourceList) corev1.ResourceList {
	merged := corev1.ResourceList{}
	for _, list := range slices.Backward(lists) {
		maps.Copy(merged, list.DeepCopy())
	}
	return merged
}
