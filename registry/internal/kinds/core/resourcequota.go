package core

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

func resourceQuotas() *kind.Kind {
	return &kind.Kind{
		Type: kind.TypeOf(corev1.SchemeGroupVersion, func(quota *corev1.ResourceQuota) {
			kind.RoundUp(quota.Spec.Hard)
			kind.RoundUp(quota.Status.Hard)
			kind.RoundUp(quota.Status.Used)
		}),
		Plural:       "resourcequotas",
		ShortNames:   []string{"quota"},
		Namespaced:   true,
		Deletion:     kind.Deletion{ReturnsObject: true},
		Subresources: []kind.Subresource{kind.Status(nil)},
		Table: kind.TableOf(
			kind.Cells("Request", "Used and allowed requests and counts.", func(q *corev1.ResourceQuota) string { return quotaUse(q, false) }),
			kind.Cells("Limit", "Used and allowed limits.", func(q *corev1.ResourceQuota) string { return quotaUse(q, true) }),
		),
		InRelease: func(k *kind.Kind, p profile.Profile) {
			if c := k.Table.Columns; !p.Enabled("ResourceQuotaAgeColumnLast") {
				k.Table.Columns = []kind.Column{c[0], c[3], c[1], c[2]}
			}
		},
	}
}

func quotaUse(quota *corev1.ResourceQuota, ofLimits bool) string {
	var shown []string
	for _, name := range slices.Sorted(maps.Keys(quota.Status.Hard)) {
		if strings.HasPrefix(string(name), "limits.") == ofLimits {
			used, hard := quota.Status.Used[name], quota.Status.Hard[name]
			shown = append(shown, fmt.Sprintf("%s: %s/%s", name, &used, &hard))
		}
	}
	return strings.Join(shown, ", ")
}
