package apps

import (
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

func controllerRevisions() *kind.Kind {
	return &kind.Kind{
		Type:       kind.TypeOf[appsv1.ControllerRevision](appsv1.SchemeGroupVersion, nil),
		Plural:     "controllerrevisions",
		Namespaced: true,
		Table: kind.TableOf(
			kind.Cells("Controller", "The object whose history this is.", controllerName),
			kind.Cells("Revision", "Its place in that history.", func(r *appsv1.ControllerRevision) int64 { return r.Revision }).As("string"),
		),
	}
}

func controllerName(object kind.Object) string {
	owner := metav1.GetControllerOfNoCopy(object)
	if owner == nil {
		return kind.OrNone("")
	}
	return strings.ToLower(schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind().String()) + "/" + owner.Name
}
