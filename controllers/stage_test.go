package controllers_test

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

// stage is a registry with controllers, in virtual time. Each write returns once they have come to rest.
// Paths are RESOURCE[/NAME[/SUBRESOURCE]], and bodies are YAML.
type stage struct {
	*testing.T
	registry  *registry.Registry
	options   controllers.Options
	manager   *controllers.Manager
	namespace string
}

// onStage runs a test with the controllers of a list. Unless that has nodes, the test sets the pods' status.
func onStage(t *testing.T, list string, test func(*stage)) {
	synctest.Test(t, func(t *testing.T) {
		options := registry.Options{EventTTL: 1000 * time.Hour}
		if !strings.Contains(list, "serviceaccount") {
			options.DisabledAdmission = []string{"ServiceAccount"}
		}
		s := &stage{T: t, namespace: "default", options: controllers.Options{
			Names: strings.Split(list, ","), RootCA: []byte("the authority"), Log: zaptest.NewLogger(t, zaptest.Level(zap.WarnLevel)),
		}}
		var err error
		s.registry, err = registry.Open(t.Context(), options)
		s.check(err)
		defer func() {
			s.manager.Stop()
			s.check(s.registry.Close())
		}()
		s.start()
		test(s)
	})
}

func (s *stage) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *stage) start() {
	var err error
	s.manager, err = controllers.Start(s.Context(), s.registry, s.options)
	s.check(err)
	s.settle()
}

func (s *stage) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (s *stage) settle() {
	for before := int64(-1); before != s.registry.Store().Revision(); {
		before = s.registry.Store().Revision()
		s.pass(20 * time.Millisecond)
	}
}

// expectIdle checks that neither a restart nor an hour brings any write.
func (s *stage) expectIdle() {
	s.Helper()
	before := s.registry.Store().Revision()
	s.manager.Stop()
	s.start()
	s.pass(time.Hour)
	if s.registry.Store().Revision() != before {
		for _, record := range s.registry.Store().Snapshot().Records {
			if record.Revision > before {
				s.Logf("%s", record.Value)
			}
		}
		s.Errorf("settled controllers wrote %d times", s.registry.Store().Revision()-before)
	}
}

func (s *stage) request(path string) registry.Request {
	parts := append(strings.SplitN(path, "/", 4), "", "", "")
	resources := s.registry.Resources()
	resource := resources[slices.IndexFunc(resources, func(r registry.Resource) bool {
		return r.Name == parts[0] && (r.Kind != "HorizontalPodAutoscaler" || r.GroupVersion.Version == "v2")
	})]
	request := registry.Request{
		Resource: resource.GroupVersion.WithResource(resource.Name), Name: parts[1], Subresource: parts[2], Path: parts[3],
		Manager: "test", User: authenticationv1.UserInfo{Username: "admin", Groups: []string{"system:masters"}},
	}
	if resource.Namespaced {
		request.Namespace = s.namespace
	}
	return request
}

func (s *stage) body(mediaType, format string, args ...any) registry.Body {
	s.Helper()
	data, err := yaml.YAMLToJSON(fmt.Appendf(nil, format, args...))
	s.check(err)
	return registry.Body{MediaType: mediaType, Data: data}
}

func (s *stage) written(_ registry.Response, err error) {
	s.Helper()
	s.check(err)
	s.settle()
}

func (s *stage) create(path, format string, args ...any) {
	s.Helper()
	s.written(s.registry.Create(s.Context(), s.request(path), s.body("", format, args...), metav1.CreateOptions{FieldValidation: "Strict"}))
}

func (s *stage) patch(path, format string, args ...any) {
	s.Helper()
	s.written(s.registry.Patch(s.Context(), s.request(path), s.body(string(types.MergePatchType), format, args...), metav1.PatchOptions{}))
}

func (s *stage) delete(path string, policy metav1.DeletionPropagation) {
	s.Helper()
	s.written(s.registry.Delete(s.Context(), s.request(path), metav1.DeleteOptions{PropagationPolicy: &policy}))
}

// read returns a gjson query's result on an object, or on an array of the objects of a collection.
func (s *stage) read(path, query string) gjson.Result {
	s.Helper()
	request := s.request(path)
	if request.Name != "" {
		answer, err := s.registry.Get(s.Context(), request, metav1.GetOptions{})
		s.check(err)
		return gjson.GetBytes(answer.Object.AppendJSON(nil), query)
	}
	list, err := s.registry.List(s.Context(), request, metav1.ListOptions{})
	s.check(err)
	var items []string
	for _, item := range list.Items {
		items = append(items, string(item.AppendJSON(nil)))
	}
	return gjson.Get("["+strings.Join(items, ",")+"]", query)
}

// expect compares a query's result, less its quotes. The results for a collection are sorted.
func (s *stage) expect(path, query, want string) {
	s.Helper()
	result := s.read(path, query)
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
		s.Errorf("%s %s:\n got %s\nwant %s", path, query, got, want)
	}
}

func (s *stage) expectNames(resource, want string) {
	s.Helper()
	s.expect(resource, "#.metadata.name", want)
}

func (s *stage) expectEvent(reason, text string) {
	s.Helper()
	if got := s.read("events", `#(reason=="`+reason+`")#.message`).Raw; !strings.Contains(got, text) {
		s.Errorf("the %s Events are %s, and none says %q", reason, got, text)
	}
}

// podNames returns the pods that pass a gjson test.
func (s *stage) podNames(test string) (names []string) {
	for _, name := range s.read("pods", "#("+test+")#.metadata.name").Array() {
		names = append(names, name.Str)
	}
	return names
}

func (s *stage) makeReady(pods ...string) {
	s.Helper()
	for _, pod := range pods {
		s.patch("pods/"+pod+"/status", `{status: {phase: Running, conditions: [{type: Ready, status: "True", lastTransitionTime: %q}]}}`,
			time.Now().Format(time.RFC3339))
	}
}

const pendingPods = `status.phase=="Pending"`

// runPods makes pods ready, one at a time, until no more appear. It calls the checks after each.
func (s *stage) runPods(checks ...func()) {
	s.Helper()
	for pending := s.podNames(pendingPods); len(pending) > 0; pending = s.podNames(pendingPods) {
		s.makeReady(pending[0])
		for _, check := range checks {
			check()
		}
	}
}

func (s *stage) endPod(pod string, exitCode int) {
	s.Helper()
	phase := "Failed"
	if exitCode == 0 {
		phase = "Succeeded"
	}
	s.patch("pods/"+pod+"/status", `{status: {phase: %s, conditions: [], containerStatuses: [{name: c, state: {terminated: {exitCode: %d, finishedAt: %q}}}]}}`,
		phase, exitCode, time.Now().Format(time.RFC3339))
}
