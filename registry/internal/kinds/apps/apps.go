// Package apps holds the kinds of apps: ControllerRevision, DaemonSet, Deployment, ReplicaSet and StatefulSet.
package apps

import (
	"cmp"
	"fmt"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

// Group returns the API group's kinds.
func Group() kind.Group {
	return kind.Group{Kinds: []*kind.Kind{controllerRevisions(), daemonSets(), deployments(), replicaSets(), statefulSets()}}
}

const defaultRevisionHistory = 10

// numberAnnotation reads an annotation that stands for a field of an older API version. An absent one is zero.
func numberAnnotation(object kind.Object, key string) (int64, error) {
	number, err := strconv.ParseInt(cmp.Or(object.GetAnnotations()[key], "0"), 10, 64)
	if err != nil {
		return 0, apierrors.NewBadRequest(fmt.Sprintf("the annotation %s must be a whole number: %v", key, err))
	}
	return number, nil
}
