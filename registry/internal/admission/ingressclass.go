package admission

import (
	"slices"
	"time"

	networkingv1 "k8s.io/api/networking/v1"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

// defaultIngressClass gives the newest default class to a new Ingress that names none.
func defaultIngressClass() kind.Plugin {
	return kind.Plugin{Name: "DefaultIngressClass", Mutate: kind.Typed(func(w *kind.Write, ingress, _ *networkingv1.Ingress) error {
		if w.Operation != kind.Create || ingress.Spec.IngressClassName != nil {
			return nil
		}
		if _, annotated := ingress.Annotations["kubernetes.io/ingress.class"]; annotated {
			return nil
		}
		classes := kind.List[networkingv1.IngressClass](w.Cluster, "ingressclasses.networking.k8s.io", "")
		ingress.Spec.IngressClassName = newestDefault(classes, networkingv1.AnnotationIsDefaultIngressClass)
		return nil
	})}
}

// newestDefault returns the name of the newest class that one of the annotations marks, or nil.
// The earlier in the list wins a tie.
func newestDefault[P kind.Object](classes []P, annotations ...string) (name *string) {
	var newest time.Time
	for _, class := range classes {
		marked := slices.ContainsFunc(annotations, func(key string) bool { return class.GetAnnotations()[key] == "true" })
		if created := class.GetCreationTimestamp().Time; marked && created.After(newest) {
			name, newest = new(class.GetName()), created
		}
	}
	return name
}
