package registry_test

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/mini-apiserver/mini-apiserver/registry"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// api drives a registry with paths and YAML. A path is "apps/v1 deployments default/web/status":
// group version, resource, then namespace (for namespaced kinds), name and subresource.
type api struct {
	*registry.Registry
	t *testing.T
}

// open leaves out the ServiceAccount plugin, since no controller makes the accounts that it asks for.
func open(t *testing.T, options registry.Options) api {
	t.Helper()
	options.Profile.DisabledAdmission = append(options.Profile.DisabledAdmission, "ServiceAccount")
	return openWithAllPlugins(t, options)
}

func openWithAllPlugins(t *testing.T, options registry.Options) api {
	t.Helper()
	r, err := registry.Open(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = r.Close() })
	return api{r, t}
}

// openFile opens a registry on a bbolt file. Close it and open the file again for a restart.
func openFile(t *testing.T, path string, options registry.Options) api {
	t.Helper()
	var err error
	if options.Backend, err = storage.OpenBolt(path); err != nil {
		t.Fatal(err)
	}
	return open(t, options)
}

// result is an answer as JSON, or an error.
type result struct {
	gjson.Result
	t        *testing.T
	code     int
	err      error
	warnings []string
}

func (a api) request(path string) registry.Request {
	words := append(strings.Fields(path), "")
	version, _ := schema.ParseGroupVersion(words[0])
	request := registry.Request{Resource: version.WithResource(words[1]), Manager: "test"}
	request.User.Username, request.User.Groups = "admin", []string{"system:masters"}
	rest := words[2]
	if slices.ContainsFunc(a.Resources(), func(r registry.Resource) bool {
		return r.GroupVersion == version && r.Name == words[1] && r.Namespaced
	}) {
		request.Namespace, rest, _ = strings.Cut(rest, "/")
	}
	request.Name, rest, _ = strings.Cut(rest, "/")
	request.Subresource, request.Path, _ = strings.Cut(rest, "/")
	return request
}

func (a api) do(path string, call func(registry.Request) (registry.Response, error)) result {
	r, request := result{t: a.t}, a.request(path)
	request.Warn = func(text string) { r.warnings = append(r.warnings, text) }
	answer, err := call(request)
	switch r.code, r.err = answer.Code, err; {
	case err != nil:
	case answer.Status != nil:
		data, _ := json.Marshal(answer.Status)
		r.Result = gjson.ParseBytes(data)
	case answer.Stream != nil:
		var text strings.Builder
		r.err = answer.Stream(&text)
		r.Result = gjson.Result{Type: gjson.JSON, Raw: text.String()}
	default:
		r.Result = gjson.ParseBytes(answer.Object.AppendJSON(nil))
	}
	return r
}

func yamlBody(text string) registry.Body {
	return registry.Body{MediaType: "application/yaml", Data: []byte(text)}
}

func (a api) get(path string) result {
	return a.do(path, func(r registry.Request) (registry.Response, error) {
		return a.Get(a.t.Context(), r, metav1.GetOptions{})
	})
}

func (a api) create(path, yaml string) result {
	return a.do(path, func(r registry.Request) (registry.Response, error) {
		return a.Create(a.t.Context(), r, yamlBody(yaml), metav1.CreateOptions{})
	})
}

func (a api) update(path, yaml string) result {
	return a.do(path, func(r registry.Request) (registry.Response, error) {
		return a.Update(a.t.Context(), r, yamlBody(yaml), metav1.UpdateOptions{})
	})
}

func (a api) patch(path string, patchType types.PatchType, patch string, options metav1.PatchOptions) result {
	return a.do(path, func(r registry.Request) (registry.Response, error) {
		return a.Patch(a.t.Context(), r, registry.Body{MediaType: string(patchType), Data: []byte(patch)}, options)
	})
}

func (a api) merge(path, json string) result {
	return a.patch(path, types.MergePatchType, json, metav1.PatchOptions{})
}

func (a api) apply(path, manager, yaml string) result {
	return a.patch(path, types.ApplyYAMLPatchType, yaml, metav1.PatchOptions{FieldManager: manager})
}

func (a api) delete(path string, options metav1.DeleteOptions) result {
	return a.do(path, func(r registry.Request) (registry.Response, error) { return a.Delete(a.t.Context(), r, options) })
}

// names lists a collection.
func (a api) names(path string, options metav1.ListOptions) []string {
	a.t.Helper()
	list, err := a.List(a.t.Context(), a.request(path), options)
	if err != nil {
		a.t.Fatal(err)
	}
	var names []string
	for _, item := range list.Items {
		names = append(names, item.Name())
	}
	return names
}

// ok fails the test if the request did.
func (r result) ok() result {
	r.t.Helper()
	if r.err != nil {
		r.t.Fatal(r.err)
	}
	return r
}

// has checks the value at a gjson path. An absent value is "".
func (r result) has(path, want string) result {
	r.t.Helper()
	if got := r.ok().Get(path).String(); got != want {
		r.t.Errorf("%s = %q, want %q", path, got, want)
	}
	return r
}

// fails checks the HTTP status of an error, and that its message holds each fragment.
func (r result) fails(code int32, fragments ...string) {
	r.t.Helper()
	if r.err == nil {
		r.t.Fatalf("the request succeeded, want %d", code)
	}
	got := int32(500)
	if status := apierrors.APIStatus(nil); errors.As(r.err, &status) {
		got = status.Status().Code
	}
	if got != code {
		r.t.Fatalf("got %d (%v), want %d", got, r.err, code)
	}
	for _, fragment := range fragments {
		if !strings.Contains(r.err.Error(), fragment) {
			r.t.Errorf("%q lacks %q", r.err, fragment)
		}
	}
}
