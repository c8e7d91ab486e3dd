package admission

import (
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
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
		all := kind.List[networkingv1.IngressClass](w.Cluster, "ingressclasses.networking.k8s.io", "")
		ingress.Spec.IngressClassName = apiutil.DefaultClass(all, func(class *networkingv1.IngressClass) bool {
			return class.Annotations[networkingv1.AnnotationIsDefaultIngressClass] == "true"
		})
		return nil
	})}
}
