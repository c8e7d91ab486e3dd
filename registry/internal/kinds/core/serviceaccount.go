package core

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kinds/authentication"
)

func serviceAccounts() *kind.Kind {
	return &kind.Kind{
		Type:         kind.TypeOf[corev1.ServiceAccount](corev1.SchemeGroupVersion, nil),
		Plural:       "serviceaccounts",
		ShortNames:   []string{"sa"},
		Namespaced:   true,
		Subresources: []kind.Subresource{authentication.Token()},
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
