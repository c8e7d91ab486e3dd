package webhook

import (
	"fmt"
	"net/url"
	"path"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

// CheckServices judges [kind.Settings.WebhookServices].
func CheckServices(services map[string]string) error {
	for service, target := range services {
		qualified, port, hasPort := strings.Cut(service, ":")
		number, _ := strconv.Atoi(port)
		if !isServiceName(qualified) || hasPort && (validation.IsValidPortNum(number) != nil || strconv.Itoa(number) != port) {
			return fmt.Errorf("the webhook service %q is not NAMESPACE/NAME or NAMESPACE/NAME:PORT", service)
		}
		if u, err := url.Parse(target); err != nil || u.Scheme != "https" || u.Host == "" || u.User != nil || u.RawQuery != "" || u.Fragment != "" {
			return fmt.Errorf("the URL of the webhook service %q is not https://HOST[:PORT][/PATH]", service)
		}
	}
	return nil
}

func isServiceName(qualified string) bool {
	namespace, name, _ := strings.Cut(qualified, "/")
	return validation.IsDNS1123Label(namespace) == nil && validation.IsDNS1123Label(name) == nil
}

// locate returns a webhook's address, and the name that its certificate must bear if that is not the address's host.
func locate(settings *kind.Settings, config clientConfig) (address *url.URL, serverName string, err error) {
	var base, servicePath string
	if service := config.Service; service != nil {
		name := service.Namespace + "/" + service.Name
		withPort := fmt.Sprintf("%s:%d", name, *service.Port)
		if base = settings.WebhookServices[withPort]; base == "" {
			base = settings.WebhookServices[name]
		}
		if base == "" {
			return nil, "", fmt.Errorf("service %s cannot be reached, as no pods run here: map it to a URL with --webhook-service %s=URL", withPort, name)
		}
		serverName = service.Name + "." + service.Namespace + ".svc"
		if service.Path != nil {
			servicePath = *service.Path
		}
	} else {
		base = *config.URL
	}
	if address, err = url.Parse(base); err != nil {
		return nil, "", err
	}
	// envtest doubles the first slash, and relies on the server tidying it: Go's ServeMux would answer with a redirect.
	address.Path = path.Join("/", address.Path, servicePath)
	return address, serverName, nil
}
