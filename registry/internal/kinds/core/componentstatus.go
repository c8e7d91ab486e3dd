package core

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

type componentStatus = corev1.ComponentStatus //nolint:staticcheck // Deprecated, and still served.

func componentStatuses() *kind.Kind {
	return &kind.Kind{
		Type:        kind.TypeOf[componentStatus](corev1.SchemeGroupVersion, nil),
		Plural:      "componentstatuses",
		ShortNames:  []string{"cs"},
		Deprecation: "v1 ComponentStatus is deprecated in v1.19+",
		Compute:     checkComponents,
		Table: kind.Table{Columns: []kind.Column{
			kind.NameColumn(),
			kind.Cells("Status", "The verdict of the health check.", func(c *componentStatus) string {
				if c.Conditions[0].Status == corev1.ConditionTrue {
					return "Healthy"
				}
				return "Unhealthy"
			}),
			kind.Cells("Message", "What the check answered.", func(c *componentStatus) string { return c.Conditions[0].Message }),
			kind.Cells("Error", "Why the check failed.", func(c *componentStatus) string { return c.Conditions[0].Error }),
		}},
	}
}

// checkComponents reports on storage alone: there is no separate scheduler or controller manager to ask.
func checkComponents(call kind.Call) ([]kind.Object, error) {
	health := corev1.ComponentCondition{Type: corev1.ComponentHealthy, Status: corev1.ConditionTrue, Message: "ok"}
	if err := call.Cluster.Store().Health(call.Context); err != nil {
		health = corev1.ComponentCondition{Type: corev1.ComponentHealthy, Status: corev1.ConditionFalse, Error: err.Error()}
	}
	status := &componentStatus{Conditions: []corev1.ComponentCondition{health}}
	status.SetGroupVersionKind(call.Kind.GVK)
	status.Name = "storage"
	return []kind.Object{status}, nil
}
