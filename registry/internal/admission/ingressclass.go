package admission

import (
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
		var newest *networkingv1.IngressClass
		// The list is in order of name, and the first name wins a tie.
		for _, class := range kind.List[networkingv1.IngressClass](w.Cluster, "ingressclasses.networking.k8s.io", "") {
			if class.Annotations[networkingv1.AnnotationIsDefaultIngressClass] == "true" &&
				(newest == nil || newest.CreationTimestamp.Before(&class.CreationTimestamp)) {
				newest = class
			}
		}
		if newest != nil {
			ingress.Spec.IngressClassName = new(newest.Name)
		}
		return nil
	})}
}
