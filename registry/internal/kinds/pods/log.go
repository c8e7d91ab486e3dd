package pods

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

func log() kind.Subresource {
	return kind.Subresource{Name: "log", Raw: &kind.Raw{Kind: "Pod", Verbs: []string{"get"}, Serve: serveLog}}
}

func serveLog(call kind.RawCall) (kind.RawAnswer, error) {
	pod := kind.Get[corev1.Pod](call.Cluster, call.Kind.Stored(), call.Namespace, call.Name)
	if pod == nil {
		return kind.RawAnswer{}, apierrors.NewNotFound(call.Kind.GroupResource(), call.Name)
	}
	if err := checkContainerChoice(pod, call.Query.Get("container")); err != nil {
		return kind.RawAnswer{}, err
	}
	if pod.Spec.NodeName == "" {
		return kind.RawAnswer{}, nil
	}
	return refuseForLackOfContainers(call)
}

// checkContainerChoice refuses a name that picks none of the pod's containers. A pod's only container needs no name.
func checkContainerChoice(pod *corev1.Pod, name string) error {
	var names []string
	for _, container := range AllContainers(&pod.Spec) {
		names = append(names, container.Name)
	}
	switch {
	case name == "" && len(pod.Spec.Containers) > 1:
		return apierrors.NewBadRequest(fmt.Sprintf("a container name must be specified for pod %s, choose one of: %s", pod.Name, names))
	case name != "" && !slices.Contains(names, name):
		return apierrors.NewBadRequest(fmt.Sprintf("container %s is not valid for pod %s", name, pod.Name))
	}
	return nil
}
