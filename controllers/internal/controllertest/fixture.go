// Package controllertest runs controllers on a registry of their own, in virtual time, for the tests of any
// controller's package. It imports package controllers, so use it from an external test package, such as apps_test.
//
// A test begins with [Run], and usually ends with [Fixture.ExpectIdle].
package controllertest

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/mini-apiserver/mini-apiserver/controllers"
	"github.com/mini-apiserver/mini-apiserver/registry"
)

// WidgetCRD defines widgets.example.com.
const WidgetCRD = `{metadata: {name: widgets.example.com}, spec: {group: example.com, scope: Namespaced,
  names: {plural: widgets, kind: Widget},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`

// Fixture is a registry with controllers. Each write returns once they have settled.
// Paths are RESOURCE[/NAME[/SUBRESOURCE]], and bodies are YAML.
type Fixture struct {
	testing.TB
	Registry *registry.Registry
	Options  controllers.Options
	Manager  *controllers.Manager
	// Namespace is where requests go. It begins as default.
	Namespace string
}

// Run runs a test with the controllers of a comma-separated list. Without simulated-nodes, the test plays the kubelet.
func Run(t *testing.T, list string, test func(*Fixture)) { RunWith(t, list, registry.Options{}, test) }

// RunRelease is [Run] as a Kubernetes release, such as "1.34".
func RunRelease(t *testing.T, release, list string, test func(*Fixture)) {
	var options registry.Options
	options.Profile.KubernetesVersion = release
	RunWith(t, list, options, test)
}

// RunWith is [Run] with options for the registry.
func RunWith(t *testing.T, list string, options registry.Options, test func(*Fixture)) {
	synctest.Test(t, func(t *testing.T) {
		options.EventTTL = 1000 * time.Hour
		if !strings.Contains(list, "serviceaccount") {
			options.Profile.DisabledAdmission = append(options.Profile.DisabledAdmission, "ServiceAccount")
		}
		f := &Fixture{TB: t, Namespace: "default", Options: controllers.Options{
			Names: strings.Split(list, ","), RootCA: []byte("the authority"), Log: zaptest.NewLogger(t, zaptest.Level(zap.WarnLevel)),
		}}
		var err error
		f.Registry, err = registry.Open(t.Context(), options)
		f.Check(err)
		defer func() {
			f.Manager.Stop()
			f.Check(f.Registry.Close())
		}()
		f.Start()
		test(f)
	})
}

// Check ends the test if there is an error.
func (f *Fixture) Check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// Start starts the controllers of [Fixture.Options], and waits until they have settled.
func (f *Fixture) Start() {
	var err error
	f.Manager, err = controllers.Start(f.Context(), f.Registry.ForControllers(nil), f.Options)
	f.Check(err)
	f.Settle()
}

// Sleep lets virtual time pass, and waits until every goroutine is blocked.
func (f *Fixture) Sleep(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// Settle waits until nothing has been written for 20 ms.
func (f *Fixture) Settle() {
	for before := int64(-1); before != f.Registry.Store().Revision(); {
		before = f.Registry.Store().Revision()
		f.Sleep(20 * time.Millisecond)
	}
}

// ExpectIdle checks that neither a restart nor an hour brings any write.
func (f *Fixture) ExpectIdle() {
	f.Helper()
	before := f.Registry.Store().Revision()
	f.Manager.Stop()
	f.Start()
	f.Sleep(time.Hour)
	if f.Registry.Store().Revision() != before {
		for _, record := range f.Registry.Store().Snapshot().Records {
			if record.Revision > before {
				f.Logf("%s", record.Value)
			}
		}
		f.Errorf("settled controllers wrote %d times", f.Registry.Store().Revision()-before)
	}
}

// Request returns an admin's request for a path.
func (f *Fixture) Request(path string) registry.Request {
	parts := append(strings.SplitN(path, "/", 4), "", "", "")
	resources := f.Registry.Resources()
	i := slices.IndexFunc(resources, func(r registry.Resource) bool {
		return r.Name == parts[0] && (r.Kind != "HorizontalPodAutoscaler" || r.GroupVersion.Version == "v2")
	})
	if i < 0 {
		f.Fatalf("no resource %q is served: use its plural, and RunWith if it needs a gate or a runtime config", parts[0])
	}
	resource := resources[i]
	request := registry.Request{
		Resource: resource.GroupVersion.WithResource(resource.Name), Name: parts[1], Subresource: parts[2], Path: parts[3],
		Manager: "test", User: authenticationv1.UserInfo{Username: "admin", Groups: []string{"system:masters"}},
	}
	if resource.Namespaced {
		request.Namespace = f.Namespace
	}
	return request
}

// Body formats YAML and converts it to JSON.
func (f *Fixture) Body(mediaType, format string, args ...any) registry.Body {
	f.Helper()
	data, err := yaml.YAMLToJSON(fmt.Appendf(nil, format, args...))
	f.Check(err)
	return registry.Body{MediaType: mediaType, Data: data}
}

func (f *Fixture) written(_ registry.Response, err error) {
	f.Helper()
	f.Check(err)
	f.Settle()
}

// Create creates an object.
func (f *Fixture) Create(path, format string, args ...any) {
	f.Helper()
	options := metav1.CreateOptions{FieldValidation: "Strict"}
	f.written(f.Registry.Create(f.Context(), f.Request(path), f.Body("", format, args...), options))
}

// Patch sends a JSON merge patch.
func (f *Fixture) Patch(path, format string, args ...any) {
	f.Helper()
	body := f.Body(string(types.MergePatchType), format, args...)
	f.written(f.Registry.Patch(f.Context(), f.Request(path), body, metav1.PatchOptions{}))
}

// Delete deletes an object.
func (f *Fixture) Delete(path string, policy metav1.DeletionPropagation) {
	f.Helper()
	f.written(f.Registry.Delete(f.Context(), f.Request(path), metav1.DeleteOptions{PropagationPolicy: &policy}))
}

// OwnedBy returns the ownerReferences field that names these objects.
func (f *Fixture) OwnedBy(paths ...string) string {
	var references []string
	for _, path := range paths {
		references = append(references, f.Read(path, `{apiVersion,kind,metadata.name,metadata.uid,"blockOwnerDeletion":!true}`).Raw)
	}
	return fmt.Sprintf("ownerReferences: [%s]", strings.Join(references, ","))
}

// Read returns a gjson query's result on an object, or on an array of the objects of a collection.
func (f *Fixture) Read(path, query string) gjson.Result {
	f.Helper()
	request := f.Request(path)
	if request.Name != "" {
		answer, err := f.Registry.Get(f.Context(), request, metav1.GetOptions{})
		f.Check(err)
		return gjson.GetBytes(answer.Object.AppendJSON(nil), query)
	}
	list, err := f.Registry.List(f.Context(), request, metav1.ListOptions{})
	f.Check(err)
	var items []string
	for _, item := range list.Items {
		items = append(items, string(item.AppendJSON(nil)))
	}
	return gjson.Get("["+strings.Join(items, ",")+"]", query)
}

// Expect compares a query's result, less its quotes. The results for a collection are sorted.
func (f *Fixture) Expect(path, query, want string) {
	f.Helper()
	result := f.Read(path, query)
	got := result.Raw
	if !strings.Contains(path, "/") && result.IsArray() {
		var items []string
		for _, item := range result.Array() {
			items = append(items, item.Raw)
		}
		slices.Sort(items)
		got = strings.Join(items, " ")
	}
	got = strings.ReplaceAll(got, `"`, "")
	if got != want {
		f.Errorf("%s %s:\n got %s\nwant %s", path, query, got, want)
	}
}

// ExpectNames compares the sorted names of a collection, separated by spaces.
func (f *Fixture) ExpectNames(resource, want string) {
	f.Helper()
	f.Expect(resource, "#.metadata.name", want)
}

// ExpectEvent checks that an Event of a reason has some text in its message.
func (f *Fixture) ExpectEvent(reason, text string) {
	f.Helper()
	if got := f.Read("events", `#(reason=="`+reason+`")#.message`).Raw; !strings.Contains(got, text) {
		f.Errorf("the %s Events are %s, and none says %q", reason, got, text)
	}
}
