package pods

import (
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

// connections returns the subresources that lead into a running container. They are listed so that
// their clients get a reason instead of a 404.
func connections() []kind.Subresource {
	refused := func(name, options string, verbs ...string) kind.Subresource {
		connect := func(call kind.RawCall) kind.Object { return connectOptions(options, call) }
		return kind.Subresource{Name: name, Raw: &kind.Raw{
			Kind: options, Verbs: verbs, Connect: connect, Serve: refuseForLackOfContainers,
		}}
	}
	return []kind.Subresource{
		refused("attach", "PodAttachOptions", "create", "get"),
		refused("exec", "PodExecOptions", "create", "get"),
		refused("portforward", "PodPortForwardOptions", "create", "get"),
		refused("proxy", "PodProxyOptions", "create", "delete", "get", "patch", "update"),
	}
}

// connectOptions returns what admission sees of a request, so that a policy against exec can be tried.
func connectOptions(optionsKind string, call kind.RawCall) kind.Object {
	options := map[string]any{"apiVersion": "v1", "kind": optionsKind}
	for name, values := range call.Query {
		var list []any
		for _, value := range values {
			list = append(list, value)
		}
		switch name {
		case "stdin", "stdout", "stderr", "tty":
			if values[0] != "0" && !strings.EqualFold(values[0], "false") {
				options[name] = true
			}
		case "container":
			options[name] = values[0]
		case "command":
			options[name] = list
		}
	}
	return &unstructured.Unstructured{Object: options}
}

func refuseForLackOfContainers(call kind.RawCall) (kind.RawResponse, error) {
	if call.Verb == "get" && call.Subresource != "proxy" &&
		call.Cluster.Settings().Profile.Enabled("AuthorizePodWebsocketUpgradeCreatePermission") {
		// A WebSocket begins with a GET, which must not let a reader into a container.
		err := call.Cluster.Authorize(kind.Access{
			User: call.User, Verb: "create", Resource: "pods", Subresource: call.Subresource,
			Namespace: call.Namespace, Name: call.Name,
		})
		if err != nil {
			return kind.RawResponse{}, err
		}
	}
	return kind.RawResponse{}, apierrors.NewBadRequest(fmt.Sprintf("pods/%s is not supported: mini-apiserver runs no containers", call.Subresource))
}
