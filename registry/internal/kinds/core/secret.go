package core

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

func secrets() *kind.Kind {
	return &kind.Kind{
		Type:       kind.TypeOf(corev1.SchemeGroupVersion, defaultSecret),
		Plural:     "secrets",
		Namespaced: true,
		Fields:     []kind.Field{{Name: "type"}},
		Table: kind.TableOf(
			kind.Cells("Type", "What the secret is for.", func(s *corev1.Secret) string { return string(s.Type) }),
			kind.Cells("Data", "The number of keys.", func(s *corev1.Secret) int64 { return int64(len(s.Data)) }).As("string"),
		),
	}
}

func defaultSecret(secret *corev1.Secret) {
	kind.Fill(&secret.Type, corev1.SecretTypeOpaque)
	if secret.Data == nil && len(secret.StringData) > 0 {
		secret.Data = map[string][]byte{}
	}
	for key, text := range secret.StringData {
		secret.Data[key] = []byte(text)
	}
	secret.StringData = nil
}
