package pods

import (
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

// connections returns the subresources that lead into a running container. They are listed so that
// their clients get a reason instead of a 404.
func connections() []kind.Subresource {
	refused := func(name, options string, verbs ...string) kind.Subresource {
		return kind.Subresource{Name: name, Raw: &kind.Raw{Kind: options, Verbs: verbs, Serve: refuseForLackOfContainers}}
	}
	return []kind.Subresource{
		refused("attach", "PodAttachOptions", "create", "get"),
		refused("exec", "PodExecOptions", "create", "get"),
		refused("portforward", "PodPortForwardOptions", "create", "get"),
		refused("proxy", "PodProxyOptions", "create", "delete", "get", "patch", "update"),
	}
}

func refuseForLackOfContainers(call kind.RawCall) (kind.RawResponse, error) {
	return kind.RawResponse{}, apierrors.NewBadRequest(fmt.Sprintf("pods/%s is not supported: mini-apiserver runs no containers", call.Subresource))
}
