package core

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/core/pods"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

func replicationControllerRules(p profile.Profile) rule.Set {
	type controller = corev1.ReplicationController
	return rule.For[*controller]{
		Object: func(c *controller) field.ErrorList {
			if c.Spec.Template == nil {
				return nil
			}
			return append(pods.ValidateTemplateLabels(labels.SelectorFromValidatedSet(c.Spec.Selector), c.Spec.Template), pods.ValidateLongRunningTemplate(c.Spec.Template)...)
		},
		Gated: func(c *controller) field.ErrorList {
			return pods.ValidateGatedTemplate(p, c.Spec.Template, rule.Spec("template"))
		},
		Subresources: rule.OnStatus(func(c, _ *controller) field.ErrorList {
			return pods.ValidateReplicaCounts(c.Status.Replicas, c.Status.ReadyReplicas, c.Status.AvailableReplicas,
				pods.ReplicaCount{Field: "fullyLabeledReplicas", Value: c.Status.FullyLabeledReplicas})
		}),
		Warnings: func(c, old *controller, subresource string) []string {
			switch {
			case old == nil:
				return pods.WorkloadWarnings(p, c.Name, true, c.Spec.Template, rule.Spec("template"))
			case subresource == "" && c.Generation != old.Generation:
				// Kubernetes looks at the old template here.
				return pods.TemplateWarnings(p, old.Spec.Template, rule.Spec("template"))
			}
			return nil
		},
	}
}
