package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/yaml"
)

const beatInterval = 300 * time.Millisecond

type object = *unstructured.Unstructured

type resource struct {
	apiVersion, kind string
	clusterScoped    bool
}

// resources are those that steps write and that are compared.
var resources = map[string]resource{
	"namespaces":                  {"v1", "Namespace", true},
	"nodes":                       {"v1", "Node", true},
	"persistentvolumes":           {"v1", "PersistentVolume", true},
	"storageclasses":              {"storage.k8s.io/v1", "StorageClass", true},
	"priorityclasses":             {"scheduling.k8s.io/v1", "PriorityClass", true},
	"certificatesigningrequests":  {"certificates.k8s.io/v1", "CertificateSigningRequest", true},
	"apiservices":                 {"apiregistration.k8s.io/v1", "APIService", true},
	"clusterroles":                {"rbac.authorization.k8s.io/v1", "ClusterRole", true},
	"validatingadmissionpolicies": {"admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy", true},
	"configmaps":                  {"v1", "ConfigMap", false},
	"endpoints":                   {"v1", "Endpoints", false},
	"events":                      {"v1", "Event", false},
	"persistentvolumeclaims":      {"v1", "PersistentVolumeClaim", false},
	"pods":                        {"v1", "Pod", false},
	"replicationcontrollers":      {"v1", "ReplicationController", false},
	"resourcequotas":              {"v1", "ResourceQuota", false},
	"secrets":                     {"v1", "Secret", false},
	"serviceaccounts":             {"v1", "ServiceAccount", false},
	"services":                    {"v1", "Service", false},
	"controllerrevisions":         {"apps/v1", "ControllerRevision", false},
	"daemonsets":                  {"apps/v1", "DaemonSet", false},
	"deployments":                 {"apps/v1", "Deployment", false},
	"replicasets":                 {"apps/v1", "ReplicaSet", false},
	"statefulsets":                {"apps/v1", "StatefulSet", false},
	"horizontalpodautoscalers":    {"autoscaling/v2", "HorizontalPodAutoscaler", false},
	"cronjobs":                    {"batch/v1", "CronJob", false},
	"jobs":                        {"batch/v1", "Job", false},
	"endpointslices":              {"discovery.k8s.io/v1", "EndpointSlice", false},
	"poddisruptionbudgets":        {"policy/v1", "PodDisruptionBudget", false},
}

func gvrOf(name string) schema.GroupVersionResource {
	return schema.FromAPIVersionAndKind(resources[name].apiVersion, "").GroupVersion().WithResource(name)
}

// cluster is one of the two sides. Watches keep a copy of its objects, since listing them after each step would
// cost the real side more than the steps do.
type cluster struct {
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
	client  *dynamic.DynamicClient

	mu     sync.Mutex
	spaces map[string]*space
	// beats counts round trips through the controllers. Measured in these, a quiet spell grows with the machine's load.
	beats int
}

// space is one scenario's part of a cluster: a namespace, and the cluster-scoped objects whose names begin with its
// name. In paths and YAML, $NS stands for that name.
type space struct {
	*cluster
	name string
	// started counts the pods that the kubelet has started.
	started int

	// The cluster's mutex guards these.
	objects    map[types.UID]object
	aliases    map[string]string
	lastChange int // a beat
}

func (c *cluster) connect(ctx context.Context, config *rest.Config, withBeats bool) (err error) {
	config = rest.CopyConfig(config)
	config.QPS = -1
	config.WarningHandler = rest.NoWarnings{}
	c.ctx, c.cancel = context.WithCancel(ctx)
	c.spaces = map[string]*space{}
	if c.client, err = dynamic.NewForConfig(config); err != nil {
		return err
	}
	for name := range resources {
		client := c.client.Resource(gvrOf(name))
		_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
			ObjectType: &unstructured.Unstructured{},
			ListerWatcher: &cache.ListWatch{
				ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
					return client.List(ctx, options)
				},
				WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
					return client.Watch(ctx, options)
				},
			},
			Handler: cache.ResourceEventHandlerFuncs{
				AddFunc:    func(added any) { c.observe(nil, added) },
				UpdateFunc: c.observe,
				DeleteFunc: func(old any) { c.observe(old, nil) },
			},
		})
		c.running.Go(func() { informer.RunWithContext(c.ctx) })
	}

	heartbeat := c.newSpace("heartbeat")
	for _, step := range clusterSetUp() {
		if err := step.do(heartbeat); err != nil {
			return fmt.Errorf("%s: %w", step.text, err)
		}
	}
	if withBeats {
		c.running.Go(func() { wait.UntilWithContext(c.ctx, heartbeat.beat, beatInterval) })
	}
	return nil
}

func (c *cluster) close() {
	c.cancel()
	c.running.Wait()
}

// beat changes a ReplicaSet, once its controller has seen the last change.
func (s *space) beat(context.Context) {
	for _, rs := range s.list("replicasets") {
		if get[int64](rs, "status.observedGeneration") == int64(s.beats+1) {
			s.mu.Lock()
			s.beats++
			s.mu.Unlock()
		}
		if get[int64](rs, "spec.minReadySeconds") != int64(s.beats) { // a failed patch is sent again
			_ = s.patch("replicasets/a", fmt.Sprintf("{spec: {minReadySeconds: %d}}", s.beats))
		}
	}
}

func (c *cluster) newSpace(name string) *space {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.spaces[name] = &space{cluster: c, name: name, objects: map[types.UID]object{}, aliases: map[string]string{}}
	return c.spaces[name]
}

func (c *cluster) observe(before, after any) {
	if tombstone, ok := before.(cache.DeletedFinalStateUnknown); ok {
		before = tombstone.Obj
	}
	old, _ := before.(object)
	current, _ := after.(object)
	changed := cmp.Or(current, old)
	name := cmp.Or(changed.GetNamespace(), changed.GetName())
	if changed.GetKind() == "Event" {
		name = cmp.Or(get[string](changed, "involvedObject.namespace"), get[string](changed, "involvedObject.name"))
	}
	name, _, _ = strings.Cut(strings.TrimPrefix(name, "v1."), "-") // an APIService's name begins with its version

	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.spaces[name]
	if s == nil {
		return
	}
	if old != nil {
		delete(s.objects, old.GetUID())
	}
	if current != nil {
		s.objects[current.GetUID()] = current
	}
	s.learnAliases(changed)
	if changed.GetKind() != "Event" { // a controller that keeps failing keeps reporting it
		s.lastChange = c.beats
	}
}

// quietBeats returns for how long nothing has been written or has changed.
func (s *space) quietBeats() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.beats - s.lastChange
}

// get returns the value at a dotted path, or the zero value.
func get[T any](o object, path string) T {
	found, _, _ := unstructured.NestedFieldNoCopy(o.Object, strings.Split(path, ".")...)
	value, _ := found.(T)
	return value
}

// request prepares a write to RESOURCE[/NAME[/SUBRESOURCE]].
func (s *space) request(path string) (client dynamic.ResourceInterface, name string, subresource []string) {
	s.mu.Lock()
	s.lastChange = s.beats
	s.mu.Unlock()
	parts := strings.Split(strings.ReplaceAll(path, "$NS", s.name), "/")
	client = s.client.Resource(gvrOf(parts[0]))
	if !resources[parts[0]].clusterScoped {
		client = s.client.Resource(gvrOf(parts[0])).Namespace(s.name)
	}
	if len(parts) == 1 {
		return client, "", nil
	}
	return client, parts[1], parts[2:]
}

// toJSON panics if a step is misspelled, since an error would be the same on both sides and so pass.
func (s *space) toJSON(text string) []byte {
	data, err := yaml.YAMLToJSON([]byte(strings.ReplaceAll(text, "$NS", s.name)))
	if err != nil {
		panic(fmt.Sprintf("%s: %v", text, err))
	}
	return data
}

func (s *space) create(path, text string) error {
	client, _, subresource := s.request(path)
	of := resources[strings.Split(path, "/")[0]]
	body := &unstructured.Unstructured{Object: map[string]any{"apiVersion": of.apiVersion, "kind": of.kind}}
	if err := json.Unmarshal(s.toJSON(text), &body.Object); err != nil {
		return err
	}
	_, err := client.Create(s.ctx, body, metav1.CreateOptions{FieldValidation: "Strict"}, subresource...)
	return err
}

// patch sends a strategic merge patch.
func (s *space) patch(path, text string) error {
	client, name, subresource := s.request(path)
	options := metav1.PatchOptions{FieldValidation: "Strict"}
	_, err := client.Patch(s.ctx, name, types.StrategicMergePatchType, s.toJSON(text), options, subresource...)
	return err
}

func (s *space) delete(path string, options metav1.DeleteOptions) error {
	client, name, _ := s.request(path)
	return client.Delete(s.ctx, name, options)
}
