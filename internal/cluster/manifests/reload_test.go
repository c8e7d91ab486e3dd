package manifests_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/mini-apiserver/mini-apiserver/internal/cluster/manifests"
	"github.com/mini-apiserver/mini-apiserver/registry"
)

// reloaded is a registry that is loaded more than once. Paths are "RESOURCE.VERSION.GROUP NAMESPACE NAME [SUBRESOURCE]".
type reloaded struct {
	*testing.T
	registry *registry.Registry
	options  registry.Options
}

func (r reloaded) check(_ registry.Response, err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r reloaded) load(text string) error {
	path := filepath.Join(r.TempDir(), "load.yaml")
	r.check(registry.Response{}, os.WriteFile(path, []byte(text), 0o600))
	return manifests.Load(r.Context(), r.registry, r.options, []string{path}, manifests.Target{DataLasts: true})
}

func requestAt(path string) registry.Request {
	parts := append(strings.Split(path, " "), "")
	resource, _ := schema.ParseResourceArg(parts[0])
	request := registry.Request{Resource: *resource, Namespace: parts[1], Name: parts[2], Subresource: parts[3], Manager: "test"}
	request.User.Groups = []string{"system:masters"}
	return request
}

func (r reloaded) patch(path, text string) {
	r.Helper()
	data, err := yaml.YAMLToJSON([]byte(text))
	r.check(registry.Response{}, err)
	body := registry.Body{MediaType: "application/merge-patch+json", Data: data}
	r.check(r.registry.Patch(r.Context(), requestAt(path), body, metav1.PatchOptions{}))
}

func (r reloaded) delete(path string) {
	r.Helper()
	r.check(r.registry.Delete(r.Context(), requestAt(path), metav1.DeleteOptions{}))
}

func (r reloaded) recreate(path, text string) {
	r.Helper()
	r.delete(path)
	request := requestAt(path)
	request.Name = ""
	body := registry.Body{MediaType: "application/yaml", Data: []byte(text)}
	r.check(r.registry.Create(r.Context(), request, body, metav1.CreateOptions{}))
}

func TestALoadCanBeRepeatedWhateverBecameOfItsObjects(t *testing.T) {
	const (
		podPath  = "pods.v1. default p"
		pod      = "{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {activeDeadlineSeconds: 9, containers: [{name: a, image: a}]}}"
		otherPod = "{metadata: {name: p}, spec: {containers: [{name: b, image: b}]}}"
		widgets  = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.a.test},
  spec: {group: a.test, scope: Cluster, names: {kind: Widget, plural: widgets},
    versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}
---
{apiVersion: a.test/v1, kind: Widget, metadata: {name: held, finalizers: [a.test/b]}}
---
{apiVersion: a.test/v1, kind: Widget, metadata: {name: free}}`
	)
	for name, test := range map[string]struct {
		load              string
		change            func(reloaded)
		path, query, want string
	}{
		"a dumped pod is made again": {
			strings.Replace(pod, "name: p", "name: p, uid: u", 1), func(r reloaded) { r.recreate(podPath, otherPod) },
			podPath, "spec.containers.#.name", `["b"]`,
		},
		"a manifest's pod is made again": {
			pod, func(r reloaded) { r.recreate(podPath, otherPod) }, podPath, "spec.containers.#.name", `["b"]`,
		},
		"a field has changed for good": {
			pod, func(r reloaded) { r.patch(podPath, "spec: {activeDeadlineSeconds: 5}") }, podPath, "spec.activeDeadlineSeconds", "5",
		},
		"an object dumped on its way out is made again": {
			`{apiVersion: v1, kind: Secret, metadata: {name: s, uid: u, deletionTimestamp: "2020-01-02T03:04:05Z", finalizers: [a.test/b]}}`,
			func(r reloaded) {
				r.patch("secrets.v1. default s", "metadata: {finalizers: []}")
				r.check(registry.Response{}, r.load("{apiVersion: v1, kind: Secret, metadata: {name: s}}"))
			},
			"secrets.v1. default s", "metadata.deletionTimestamp", "",
		},
		"a namespace is terminating": {
			"{apiVersion: v1, kind: Namespace, metadata: {name: shop}}\n---\n" + strings.Replace(pod, "name: p", "name: p, namespace: shop", 1),
			func(r reloaded) {
				r.delete("namespaces.v1.  shop")
				r.delete("pods.v1. shop p")
			},
			"namespaces.v1.  shop", "status.phase", `"Terminating"`,
		},
		"a CRD is terminating": {
			widgets,
			func(r reloaded) {
				r.delete("widgets.v1.a.test  free")
				r.delete("customresourcedefinitions.v1.apiextensions.k8s.io  widgets.a.test")
			},
			"widgets.v1.a.test  held", "metadata.finalizers", `["a.test/b"]`,
		},
		"a loaded quota is full": {
			pod + "\n---\n{apiVersion: v1, kind: ResourceQuota, metadata: {name: q}, spec: {hard: {pods: 0}}}",
			func(r reloaded) {
				r.patch("resourcequotas.v1. default q status", "status: {hard: {pods: 0}, used: {pods: 0}}")
				r.delete(podPath)
			},
			podPath, "metadata.name", `"p"`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := openReloaded(t, test.load)
			test.change(r)
			r.check(registry.Response{}, r.load(test.load))
			response, err := r.registry.Get(t.Context(), requestAt(test.path), metav1.GetOptions{})
			r.check(response, err)
			if got := gjson.GetBytes(response.Object.AppendJSON(nil), test.query).Raw; got != test.want {
				t.Errorf("%s is %s, want %s", test.query, got, test.want)
			}
		})
	}

	for _, edited := range []string{
		strings.Replace(pod, "name: a", "name: renamed", 1),
		strings.NewReplacer("name: p", "name: p, uid: u", "name: a", "name: NOT_A_NAME").Replace(pod),
	} {
		if err := openReloaded(t, pod).load(edited); err == nil || !strings.Contains(err.Error(), "is invalid") {
			t.Errorf("loading %s over the pod gave %v", edited, err)
		}
	}
}

func openReloaded(t *testing.T, load string) reloaded {
	r := reloaded{T: t}
	r.options.Profile.DisabledAdmission = append(r.options.Profile.DisabledAdmission, "ServiceAccount")
	var err error
	r.registry, err = registry.Open(t.Context(), r.options)
	r.check(registry.Response{}, err)
	t.Cleanup(func() { r.check(registry.Response{}, r.registry.Close()) })
	r.check(registry.Response{}, r.load(load))
	return r
}
