package core

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

func configMaps() *kind.Kind {
	return &kind.Kind{
		Type:       kind.TypeOf[corev1.ConfigMap](corev1.SchemeGroupVersion, nil),
		Plural:     "configmaps",
		ShortNames: []string{"cm"},
		Namespaced: true,
		Table: kind.TableOf(kind.Cells("Data", "The number of keys.",
			func(c *corev1.ConfigMap) int64 { return int64(len(c.Data) + len(c.BinaryData)) }).As("string")),
	}
}
