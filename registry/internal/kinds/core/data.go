package core

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kinds/access"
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

func serviceAccounts() *kind.Kind {
	return &kind.Kind{
		Type:         kind.TypeOf[corev1.ServiceAccount](corev1.SchemeGroupVersion, nil),
		Plural:       "serviceaccounts",
		ShortNames:   []string{"sa"},
		Namespaced:   true,
		Subresources: []kind.Subresource{access.Token()},
		Strategy: kind.Strategy{Prepare: kind.Typed(func(_ *kind.Write, account, _ *corev1.ServiceAccount) error {
			// An account can only refer to secrets beside it, so a name says all.
			for i, secret := range account.Secrets {
				account.Secrets[i] = corev1.ObjectReference{Name: secret.Name}
			}
			return nil
		})},
		Deletion: kind.Deletion{ReturnsObject: true},
		Table: kind.TableOf(kind.Cells("Secrets", "The number of secrets listed.",
			func(account *corev1.ServiceAccount) int64 { return int64(len(account.Secrets)) }).As("string")),
	}
}
