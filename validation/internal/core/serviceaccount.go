package core

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

func serviceAccountRules(p profile.Profile) rule.Set {
	const deprecated = "kubernetes.io/enforce-mountable-secrets"
	return rule.For[*corev1.ServiceAccount]{Warnings: func(account, old *corev1.ServiceAccount, _ string) []string {
		if !metav1.HasAnnotation(account.ObjectMeta, deprecated) || old != nil && metav1.HasAnnotation(old.ObjectMeta, deprecated) {
			return nil
		}
		if !p.Enabled("MountableSecretsDeprecation") {
			return nil
		}
		return []string{rule.Annotations().Key(deprecated).String() + ": deprecated in v1.32+; keep secrets apart by namespace instead"}
	}}
}
