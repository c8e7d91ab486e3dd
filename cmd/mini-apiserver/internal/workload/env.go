package workload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/shirou/gopsutil/v4/mem"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

// Env returns the container's variables as NAME=VALUE, to be appended to the host's. It leaves out PATH and HOME,
// which only make sense in the image. As for a kubelet, a missing source is an error unless it is optional.
func (w *Workload) Env(ctx context.Context) ([]string, error) {
	values := map[string]string{}
	for _, from := range w.container.EnvFrom {
		data, err := w.sourceData(ctx, from)
		if err != nil {
			return nil, fmt.Errorf("the envFrom of the container %s: %w", w.container.Name, err)
		}
		for key, value := range data {
			values[from.Prefix+key] = value
		}
	}
	pod := sync.OnceValue(func() *corev1.Pod { return w.findPod(ctx) })
	for _, variable := range w.container.Env {
		value, found, err := expand(variable.Value, values), true, error(nil)
		if variable.ValueFrom != nil {
			value, found, err = w.resolve(ctx, variable.ValueFrom, pod)
		}
		if err != nil {
			return nil, fmt.Errorf("the variable %s of the container %s: %w", variable.Name, w.container.Name, err)
		}
		if found {
			values[variable.Name] = value
		}
	}
	var env []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if name != "PATH" && name != "HOME" {
			env = append(env, name+"="+values[name])
		}
	}
	return env, nil
}

// expand replaces $(NAME) by an earlier variable, if there is one, and $$ by $.
func expand(text string, values map[string]string) string {
	return regexp.MustCompile(`\$\$|\$\([^)]*\)`).ReplaceAllStringFunc(text, func(match string) string {
		if match == "$$" {
			return "$"
		}
		if value, found := values[match[2:len(match)-1]]; found {
			return value
		}
		return match
	})
}

func (w *Workload) sourceData(ctx context.Context, from corev1.EnvFromSource) (data map[string]string, err error) {
	var optional *bool
	if from.ConfigMapRef != nil {
		var configMap corev1.ConfigMap
		err = decode(ctx, w.request("GET", "/api/v1", "configmaps", from.ConfigMapRef.Name), &configMap)
		data, optional = configMap.Data, from.ConfigMapRef.Optional
	} else {
		var secret corev1.Secret
		err = decode(ctx, w.request("GET", "/api/v1", "secrets", from.SecretRef.Name), &secret)
		data, optional = map[string]string{}, from.SecretRef.Optional
		for key, value := range secret.Data {
			data[key] = string(value)
		}
	}
	if apierrors.IsNotFound(err) && apiutil.Deref(optional) {
		return nil, nil
	}
	return data, err
}

func (w *Workload) resolve(ctx context.Context, from *corev1.EnvVarSource, pod func() *corev1.Pod) (string, bool, error) {
	valueOf := func(source corev1.EnvFromSource, name, key string, optional *bool) (string, bool, error) {
		data, err := w.sourceData(ctx, source)
		value, found := data[key]
		if err == nil && !found && !apiutil.Deref(optional) {
			err = fmt.Errorf("the %s has no key %q", name, key)
		}
		return value, found, err
	}
	if ref := from.ConfigMapKeyRef; ref != nil {
		source := &corev1.ConfigMapEnvSource{LocalObjectReference: ref.LocalObjectReference, Optional: ref.Optional}
		return valueOf(corev1.EnvFromSource{ConfigMapRef: source}, "ConfigMap "+ref.Name, ref.Key, ref.Optional)
	}
	if ref := from.SecretKeyRef; ref != nil {
		source := &corev1.SecretEnvSource{LocalObjectReference: ref.LocalObjectReference, Optional: ref.Optional}
		return valueOf(corev1.EnvFromSource{SecretRef: source}, "Secret "+ref.Name, ref.Key, ref.Optional)
	}
	switch {
	case from.FieldRef != nil:
		return w.field(from.FieldRef.FieldPath, pod), true, nil
	case from.ResourceFieldRef != nil:
		value, err := w.resource(from.ResourceFieldRef)
		return strconv.FormatInt(value, 10), true, err
	case from.FileKeyRef != nil && apiutil.Deref(from.FileKeyRef.Optional):
		return "", false, nil
	default:
		return "", false, errors.New("it comes from a file in a volume, and there are no volumes here")
	}
}

// field takes one of the paths that validation allows.
func (w *Workload) field(path string, pod func() *corev1.Pod) string {
	path, key, _ := strings.Cut(strings.TrimSuffix(path, "']"), "['")
	switch path {
	case "metadata.namespace":
		return w.Namespace
	case "spec.serviceAccountName":
		return w.ServiceAccount
	case "metadata.name":
		return pod().Name
	case "metadata.uid":
		return string(pod().UID)
	case "metadata.labels":
		return pod().Labels[key]
	case "metadata.annotations":
		return pod().Annotations[key]
	case "spec.nodeName":
		return pod().Spec.NodeName
	default:
		return "127.0.0.1" // of the pod or its host: programs listen on it, which on a simulated address they could not
	}
}

// findPod returns one of the Deployment's pods, since programs look up their own, or else makes one up.
func (w *Workload) findPod(ctx context.Context) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: w.deployment.Spec.Template.ObjectMeta}
	pod.Name, pod.UID = w.Name, w.deployment.UID
	_ = wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, controllerTimeout, true, func(ctx context.Context) (bool, error) {
		var pods corev1.PodList
		selector := metav1.FormatLabelSelector(w.deployment.Spec.Selector)
		err := decode(ctx, w.request("GET", "/api/v1", "pods").Param("labelSelector", selector), &pods)
		for _, candidate := range pods.Items {
			if candidate.DeletionTimestamp == nil && pod.Spec.NodeName == "" {
				pod = &candidate
			}
		}
		return pod.Spec.NodeName != "" || apiutil.Deref(w.deployment.Spec.Replicas) == 0, err
	})
	return pod
}

// resource returns a request or a limit in the divisor's units, rounded up. A missing limit is this machine's capacity.
func (w *Workload) resource(ref *corev1.ResourceFieldSelector) (int64, error) {
	spec, wanted := w.deployment.Spec.Template.Spec, cmp.Or(ref.ContainerName, w.container.Name)
	containers := slices.Concat(spec.Containers, spec.InitContainers)
	container := apiutil.Find(containers, func(c corev1.Container) bool { return c.Name == wanted })
	if container == nil {
		return 0, fmt.Errorf("there is no container %q", wanted)
	}
	list, text, _ := strings.Cut(ref.Resource, ".")
	name := corev1.ResourceName(text)
	amount := container.Resources.Limits[name] // a pod's request defaults to its limit
	switch request, requested := container.Resources.Requests[name]; {
	case list == "requests" && requested:
		amount = request
	case list == "requests" || !amount.IsZero():
	case name == corev1.ResourceCPU:
		amount.Set(int64(runtime.NumCPU()))
	case name == corev1.ResourceMemory:
		memory, err := mem.VirtualMemory()
		if err != nil {
			return 0, err
		}
		amount.Set(int64(memory.Total))
	}
	divisor := ref.Divisor
	if divisor.IsZero() {
		divisor = resource.MustParse("1")
	}
	value, unit := amount.Value(), divisor.Value()
	if name == corev1.ResourceCPU {
		value, unit = amount.MilliValue(), divisor.MilliValue()
	}
	return (value + unit - 1) / unit, nil
}
