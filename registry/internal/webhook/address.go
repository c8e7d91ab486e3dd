package webhook

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

// CheckServices validates [kind.Settings.WebhookServices].
func CheckServices(services map[string]string) error {
	for service, target := range services {
		qualified, port, hasPort := strings.Cut(service, ":")
		number, _ := strconv.Atoi(port)
		isValidPort := validation.IsValidPortNum(number) == nil && strconv.Itoa(number) == port
		if !isServiceName(qualified) || hasPort && !isValidPort {
			return fmt.Errorf("the webhook service %q is not NAMESPACE/NAME or NAMESPACE/NAME:PORT", service)
		}
		u, err := url.Parse(target)
		if err != nil || u.Scheme != "https" || u.Host == "" || u.User != nil || u.RawQuery != "" || u.Fragment != "" {
			return fmt.Errorf("the URL of the webhook service %q is not https://HOST[:PORT][/PATH]", service)
		}
	}
	return nil
}

func isServiceName(qualified string) bool {
	namespace, name, _ := strings.Cut(qualified, "/")
	return validation.IsDNS1123Label(namespace) == nil && validation.IsDNS1123Label(name) == nil
}

// clientFor returns a client that can call a webhook, and the webhook's address.
func clientFor(cluster kind.Cluster, config clientConfig) (*http.Client, *url.URL, error) {
	service := config.Service
	if service == nil {
		return clientForURL(cluster, *config.URL, "", trust{caBundle: string(config.CABundle)})
	}
	name := service.Namespace + "/" + service.Name
	host := service.Name + "." + service.Namespace + ".svc"
	servicePath := ptr.Deref(service.Path, "")
	settings := cluster.Settings()
	if handler := settings.WebhookHandlers[name]; handler != nil {
		return newClient(inProcess{handler}), &url.URL{Scheme: "https", Host: host, Path: path.Join("/", servicePath)}, nil
	}
	if base, caBundle := localPodFor(cluster, service); base != "" {
		return clientForURL(cluster, base, servicePath, trust{caBundle: caBundle + string(config.CABundle), serverName: host})
	}
	withPort := fmt.Sprintf("%s:%d", name, *service.Port)
	base := cmp.Or(settings.WebhookServices[withPort], settings.WebhookServices[name])
	if base == "" {
		return nil, nil, fmt.Errorf("service %s cannot be reached, as %w: serve it with 'mini-apiserver run --as', "+
			"or map it to a URL with --webhook-service %s=URL", withPort, errNotMapped, name)
	}
	// Whatever stands in for a Service must have that Service's certificate.
	return clientForURL(cluster, base, servicePath, trust{caBundle: string(config.CABundle), serverName: host})
}

func clientForURL(cluster kind.Cluster, base, below string, t trust) (*http.Client, *url.URL, error) {
	address, err := url.Parse(base)
	if err != nil {
		return nil, nil, err
	}
	// envtest doubles the first slash, and relies on the server tidying it: Go's ServeMux would answer with a redirect.
	address.Path = path.Join("/", address.Path, below)
	client, err := poolsOf(cluster).client(t)
	return client, address, err
}

// newClient returns a client that follows no redirect.
func newClient(transport http.RoundTripper) *http.Client {
	return &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}
