// Package workload lets a process on this machine stand in for a Deployment's pod: it gets the container's environment,
// the ServiceAccount's identity, and the webhook calls of the pod's Services.
//
// It needs nothing but an admin's configuration. Start reading at [Load].
package workload

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
)

// controllerTimeout is how long a new cluster's controllers get to make a default ServiceAccount or a pod.
const controllerTimeout = 3 * time.Second

// Workload is a Deployment, and the one of its containers that a process stands in for.
type Workload struct {
	Namespace, Name, ServiceAccount string

	admin      *rest.Config
	client     *rest.RESTClient
	codecs     serializer.CodecFactory
	deployment appsv1.Deployment
	container  *corev1.Container
}

// Load reads the Deployment NAMESPACE/NAME. Without a container's name, it takes the one that kubectl would,
// unless there is one called manager, as in kubebuilder's projects.
func Load(ctx context.Context, admin *rest.Config, deployment, container string) (*Workload, error) {
	namespace, name, _ := strings.Cut(deployment, "/")
	if validation.IsDNS1123Label(namespace) != nil || validation.IsDNS1123Subdomain(name) != nil {
		return nil, fmt.Errorf("%q is not NAMESPACE/DEPLOYMENT", deployment)
	}
	statusOnly := runtime.NewScheme()
	metav1.AddToGroupVersion(statusOnly, corev1.SchemeGroupVersion)
	w := &Workload{Namespace: namespace, Name: name, admin: rest.CopyConfig(admin), codecs: serializer.NewCodecFactory(statusOnly)}
	w.admin.NegotiatedSerializer, w.admin.UserAgent = w.codecs.WithoutConversion(), "mini-apiserver"
	var err error
	if w.client, err = rest.UnversionedRESTClientFor(w.admin); err != nil {
		return nil, err
	}
	if err := decode(ctx, w.request("GET", "/apis/apps/v1", "deployments", name), &w.deployment); err != nil {
		return nil, fmt.Errorf("read the Deployment %s: %w", deployment, err)
	}

	template := &w.deployment.Spec.Template
	w.ServiceAccount = cmp.Or(template.Spec.ServiceAccountName, "default")
	var names []string
	for _, c := range template.Spec.Containers {
		names = append(names, c.Name)
	}
	i := slices.Index(names, cmp.Or(container, template.Annotations["kubectl.kubernetes.io/default-container"], "manager"))
	if i < 0 && container != "" {
		return nil, fmt.Errorf("the Deployment %s has no container %q, only %s", deployment, container, strings.Join(names, ", "))
	}
	w.container = &template.Spec.Containers[max(i, 0)]
	return w, nil
}

// Token returns a token of the ServiceAccount. It lasts a year, since nothing renews it.
func (w *Workload) Token(ctx context.Context) (string, error) {
	var issued authenticationv1.TokenRequest
	var err error
	_ = wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, controllerTimeout, true, func(context.Context) (bool, error) {
		request := w.request("POST", "/api/v1", "serviceaccounts", w.ServiceAccount, "token")
		err = decode(ctx, request.Body([]byte(`{"spec": {"expirationSeconds": 31536000}}`)), &issued)
		return !apierrors.IsNotFound(err), nil
	})
	if err != nil {
		return "", fmt.Errorf("get a token of the ServiceAccount %s/%s: %w", w.Namespace, w.ServiceAccount, err)
	}
	return issued.Status.Token, nil
}

// request is about something in the Deployment's namespace.
func (w *Workload) request(method, api string, path ...string) *rest.Request {
	return w.client.Verb(method).AbsPath(append([]string{api, "namespaces", w.Namespace}, path...)...)
}

func decode(ctx context.Context, request *rest.Request, into any) error {
	result := request.Do(ctx)
	if err := result.Error(); err != nil {
		return err
	}
	body, _ := result.Raw() // its error is the same
	return json.Unmarshal(body, into)
}
