package registry_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/registry"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

const (
	definitions      = "apiextensions.k8s.io/v1 customresourcedefinitions "
	widgetDefinition = definitions + "widgets.example.test"
	widgetsV1        = "example.test/v1 widgets default"
	widgetsV2        = "example.test/v2 widgets default"
	widgetA          = widgetsV1 + "/a"
	anyContent       = "{type: object, x-kubernetes-preserve-unknown-fields: true}"
)

// customVersion is one served version. v1 is the stored one unless more says otherwise.
func customVersion(name, specSchema, more string) string {
	if !strings.Contains(more, "storage:") {
		more = fmt.Sprintf("storage: %t, %s", name == "v1", more)
	}
	return fmt.Sprintf("{name: %s, served: true, schema: {openAPIV3Schema: {type: object, properties: {spec: %s, status: %s}}}, %s}",
		name, specSchema, anyContent, more)
}

func definitionYAML(plural, kind string, versions ...string) string {
	return fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %s.example.test},
  spec: {group: example.test, scope: Namespaced, names: {plural: %[1]s, kind: %s}, versions: [%s]}}`, plural, kind, strings.Join(versions, ","))
}

// defineWidgets creates or changes the definition.
func (a api) defineWidgets(versions ...string) result {
	return a.apply(widgetDefinition, "installer", definitionYAML("widgets", "Widget", versions...))
}

func withWidgets(t *testing.T, specSchema, more string) api {
	t.Helper()
	a := open(t, registry.Options{})
	a.defineWidgets(customVersion("v1", specSchema, more)).ok()
	return a
}

func widgetYAML(version, name, content string) string {
	return fmt.Sprintf("{apiVersion: example.test/%s, kind: Widget, metadata: {name: %s}, %s}", version, name, content)
}

func (a api) createWidget(name, content string) result {
	return a.create(widgetsV1, widgetYAML("v1", name, content))
}

func definitionCondition(name, field string) string {
	return fmt.Sprintf("status.conditions.#(type==%q).%s", name, field)
}

func (r result) warnsOf(want ...string) {
	r.t.Helper()
	if !slices.Equal(r.ok().warnings, want) {
		r.t.Errorf("warnings = %q, want %q", r.warnings, want)
	}
}

func TestDefinitionIsServedWhenItsCreateReturns(t *testing.T) {
	a := open(t, registry.Options{})
	a.create(definitions, definitionYAML("widgets", "Widget", customVersion("v1", anyContent, "subresources: {status: {}}"))).
		has("status.conditions", "").has("status.storedVersions", `["v1"]`).has("spec.names.listKind", "WidgetList")
	a.createWidget("a", "spec: {size: 1}").has("metadata.generation", "1")
	a.get(widgetDefinition).has(definitionCondition("Established", "reason"), "InitialNamesAccepted").
		has(definitionCondition("NamesAccepted", "status"), "True").has("status.acceptedNames.singular", "widget").
		has("metadata.managedFields.#(subresource==status).manager", "kube-apiserver")
	if !slices.ContainsFunc(a.Resources(), func(r registry.Resource) bool { return r.Name == "widgets/status" }) {
		t.Error("discovery lacks widgets/status")
	}
}

func TestBadDefinitionDisturbsNothing(t *testing.T) {
	a := withWidgets(t, anyContent, "")
	a.createWidget("a", "spec: {size: 1}").ok()
	for schema, cause := range map[string]string{
		"{properties: {a: {type: string}}}":                                                                                   "properties[spec].type: Required value",
		"{type: object, properties: {a: {type: integer, default: x}}}":                                                        "default",
		"{type: object, x-kubernetes-validations: [{rule: 'self.absent == 1'}]}":                                              "undefined field 'absent'",
		`{type: array, items: {type: string}, x-kubernetes-validations: [{rule: "self.all(x, self.all(y, x.contains(y)))"}]}`: "exceeds budget",
	} {
		a.defineWidgets(customVersion("v1", schema, "")).fails(422, cause)
		a.create(definitions, definitionYAML("gadgets", "Gadget", customVersion("v1", schema, ""))).fails(422, cause)
	}
	a.merge(widgetDefinition, `{"spec":{"scope":"Cluster"},"metadata":{"labels":{"a b":""}}}`).fails(422, "field is immutable", "metadata.labels")
	builtIn := strings.ReplaceAll(definitionYAML("ingresses", "Ingress", customVersion("v1", anyContent, "")), "example.test", "networking.k8s.io")
	a.create(definitions, builtIn).fails(422, "is a built-in resource", "api-approved.kubernetes.io")
	a.get(widgetA).has("spec.size", "1")
}

func TestUnknownFormatWarnsEachTime(t *testing.T) {
	for range 2 { // the second verdict is a remembered one
		open(t, registry.Options{}).defineWidgets(customVersion("v1", "{type: string, format: colour}", "")).warnsOf(`unrecognized format "colour"`)
	}
}

func TestConflictingNameIsTakenOnceFree(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := withWidgets(t, anyContent, "")
		a.create(definitions, definitionYAML("gadgets", "Widget", customVersion("v1", anyContent, ""))).ok()
		a.get(definitions+"gadgets.example.test").has(definitionCondition("NamesAccepted", "reason"), "ListKindConflict").
			has(definitionCondition("Established", "reason"), "NotAccepted").has("status.acceptedNames", `{"plural":"gadgets","kind":""}`)
		a.create("example.test/v1 gadgets", widgetYAML("v1", "a", "")).fails(404)

		a.delete(widgetDefinition, metav1.DeleteOptions{}).ok()
		synctest.Wait()
		a.create("example.test/v1 gadgets default", widgetYAML("v1", "a", "")).has("kind", "Widget")
	})
}

func TestOneOfManyRacingDefinitionsGetsAKind(t *testing.T) {
	a := open(t, registry.Options{})
	var creating sync.WaitGroup
	for i := range 8 {
		creating.Go(func() {
			if err := a.create(definitions, definitionYAML(fmt.Sprint("rival", i), "Widget", customVersion("v1", anyContent, ""))).err; err != nil {
				t.Error(err)
			}
		})
	}
	creating.Wait()
	served := slices.DeleteFunc(slices.Clone(a.Resources()), func(r registry.Resource) bool { return !strings.HasPrefix(r.Name, "rival") })
	if len(served) != 1 {
		t.Errorf("%d definitions serve the kind, want 1", len(served))
	}
}

func TestCustomObjectsArePrunedAndDefaulted(t *testing.T) {
	a := withWidgets(t, "{type: object, properties: {size: {type: integer, default: 3}, note: {type: string}}}", "")
	a.createWidget("a", "spec: {size: null, note: null, extra: 1}").has("spec", `{"size":3}`).warnsOf(`unknown field "spec.extra"`)
	a.merge(widgetA, `{"metadata":{"finalizers":["bare"]}}`).has("metadata.generation", "1").
		warnsOf(`metadata.finalizers: "bare": prefer a domain-qualified finalizer name to avoid accidental conflicts with other finalizer writers`)
	a.merge(widgetA, `{"spec":{"size":"x"},"metadata":{"labels":{"a b":""}}}`).fails(422, "spec.size", "metadata.labels")
	a.update(widgetA, widgetYAML("v1", "a", "")).fails(422, "must be specified for an update")
	a.apply(widgetA, "other", widgetYAML("v1", "a", "spec: {note: null}")).fails(422, "spec.note in body must be of type string")
	a.create(widgetsV1, "{apiVersion: example.test/v1, kind: Other, metadata: {name: b}}").fails(422, "must be Widget")
	a.get(widgetA+"/status").fails(404, `"a" not found`)
	if err := a.merge(widgetA, `{"spec":{"size":1.5}}`).err; err == nil || !strings.HasSuffix(err.Error(), `must be of type integer: "number"`) {
		t.Errorf("a fraction gave %v, want one fault of type", err)
	}
}

func TestReadsFollowTodaysSchema(t *testing.T) {
	const stored = `{"free":{"x":1},"list":[{"n":1}],"map":{"k":{"n":1}},"none":null}`
	schema := func(free, item, entry, none string) string {
		return fmt.Sprintf(`{type: object, properties: {free: %s, list: {type: array, items: %s},
  map: {type: object, additionalProperties: %s}, none: {type: string, nullable: %s}}}`, free, item, entry, none)
	}
	const defaulting, empty = "{type: object, properties: {'n': {type: integer}, d: {type: integer, default: 7}}}", "{type: object}"
	a := withWidgets(t, anyContent, "")
	a.createWidget("a", "spec: "+stored).ok()
	for schema, want := range map[string]string{
		schema(anyContent, anyContent, anyContent, "true"):  stored,
		schema(empty, anyContent, anyContent, "true"):       strings.Replace(stored, `{"x":1}`, `{}`, 1),
		schema(anyContent, defaulting, anyContent, "true"):  strings.Replace(stored, `[{`, `[{"d":7,`, 1),
		schema(anyContent, anyContent, defaulting, "true"):  strings.Replace(stored, `"k":{`, `"k":{"d":7,`, 1),
		schema(anyContent, anyContent, anyContent, "false"): strings.Replace(stored, `,"none":null`, ``, 1),
	} {
		a.defineWidgets(customVersion("v1", schema, "")).ok()
		a.get(widgetA).has("spec", want).has("metadata.generation", "1")
	}
}

func TestCustomRules(t *testing.T) {
	schema := func(limit int) string {
		return fmt.Sprintf(`{type: object, properties: {
  name: {type: string, maxLength: %d, x-kubernetes-validations: [{rule: "self.size() <= %[1]d"}]},
  size: {type: integer, x-kubernetes-validations: [{rule: self >= oldSelf, message: cannot shrink}]},
  tags: {type: array, x-kubernetes-list-type: set, items: {type: string}},
  inner: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}}}`, limit)
	}
	a := withWidgets(t, schema(9), "")
	a.createWidget("a", "spec: {name: long, size: 2}").ok()
	a.merge(widgetA, `{"spec":{"size":1}}`).fails(422, "spec.size", "cannot shrink")
	a.merge(widgetA, `{"spec":{"tags":["x","x"]}}`).fails(422, "spec.tags[1]: Duplicate value")
	a.merge(widgetA, `{"spec":{"inner":{"kind":"K"}}}`).fails(422, "spec.inner.apiVersion: Required value")

	a.defineWidgets(customVersion("v1", schema(2), "")).ok()
	a.merge(widgetA, `{"spec":{"size":3}}`).has("spec.name", "long").has("metadata.generation", "2")
	a.merge(widgetA, `{"spec":{"name":"longer"}}`).fails(422, "spec.name: Too long", "some validation rules were not checked")
}

func TestCustomRuleRunsOutOfBudget(t *testing.T) {
	a := withWidgets(t, `{type: array, maxItems: 400, items: {type: integer},
  x-kubernetes-validations: [{rule: "self.all(x, self.all(y, x + y >= 0 && x * y >= 0))"}]}`, "")
	a.createWidget("a", "spec: [1"+strings.Repeat(",1", 399)+"]").fails(422, "cost limit exceeded")
}

func TestApplyFollowsCustomListAndMapTypes(t *testing.T) {
	a := withWidgets(t, `{type: object, properties: {
  ports: {type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [name],
    items: {type: object, required: [name], properties: {name: {type: string}}}},
  whole: {type: object, x-kubernetes-map-type: atomic, additionalProperties: {type: string}}}}`, "")
	a.apply(widgetA, "first", widgetYAML("v1", "a", "spec: {ports: [{name: a}], whole: {a: b}}")).ok()
	a.apply(widgetA, "second", widgetYAML("v1", "a", "spec: {ports: [{name: b}]}")).has("spec.ports.#.name", `["a","b"]`)
	a.apply(widgetA, "second", widgetYAML("v1", "a", "spec: {whole: {c: d}}")).fails(409, ".spec.whole")
	a.apply(widgetA, "first", widgetYAML("v1", "a", "")).has("spec", `{"ports":[{"name":"b"}]}`)
}

func TestCustomStatusAndScale(t *testing.T) {
	a := withWidgets(t, anyContent,
		"subresources: {status: {}, scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.size, labelSelectorPath: .status.selector}}")
	a.createWidget("a", "status: {size: 9}").has("status", "")
	a.get(widgetA+"/scale").fails(500, `the spec replicas field ".spec.size" does not exist`)
	a.merge(widgetA+"/scale", `{}`).fails(400, `the spec replicas field ".spec.size" cannot be empty`)
	a.merge(widgetA+"/scale", `{"spec":{"replicas":2}}`).has("spec.replicas", "2")

	a.merge(widgetA+"/status", `{"status":{"size":1,"selector":"a=b"},"spec":{"size":5},"metadata":{"labels":{"a":"b"}}}`).
		has("spec.size", "2").has("metadata.labels", "").has("metadata.generation", "2")
	a.get(widgetA+"/scale").has("status", `{"replicas":1,"selector":"a=b"}`)
	a.delete(widgetA+"/status", metav1.DeleteOptions{}).fails(405, `resources of kind "widgets.example.test"`)
	a.merge(widgetA, `{"status":null}`).has("status.size", "1").has("metadata.generation", "2")
	a.merge(widgetA+"/scale", `{"spec":{"replicas":-1}}`).fails(422, ".spec.size", "should be a non-negative integer")
}

func TestCustomColumnsAndFields(t *testing.T) {
	a := withWidgets(t, "{type: object, properties: {size: {type: integer, default: 4}}}", `selectableFields: [{jsonPath: .spec.size}],
  additionalPrinterColumns: [{name: Size, type: integer, jsonPath: .spec.size}, {name: None, type: string, jsonPath: .spec.none}]`)
	a.createWidget("a", "spec: {}").ok()
	a.createWidget("b", "spec: {size: 1}").ok()
	list, err := a.List(t.Context(), a.request(widgetsV1), metav1.ListOptions{FieldSelector: "spec.size=4"})
	if err != nil {
		t.Fatal(err)
	}
	if meta := string(list.MetaJSON()); !strings.Contains(meta, `"continue":""`) {
		t.Errorf("the list's metadata %s lacks an empty continue token", meta)
	}
	table, err := list.Table(metav1.IncludeNone)
	if err != nil {
		t.Fatal(err)
	}
	if len(table.Rows) != 1 || !slices.Equal(table.Rows[0].Cells, []any{"a", int64(4), nil}) {
		t.Errorf("rows = %v, want one of a, 4 and an empty cell", table.Rows)
	}
}

func TestCustomVersions(t *testing.T) {
	a := open(t, registry.Options{})
	a.defineWidgets(customVersion("v1", anyContent, "deprecated: true"), customVersion("v2", anyContent, "")).ok()
	a.apply(widgetsV2+"/a", "first", widgetYAML("v2", "a", "spec: {size: 1}")).has("apiVersion", "example.test/v2").warnsOf()
	a.get(widgetA).has("apiVersion", "example.test/v1").warnsOf("example.test/v1 Widget is deprecated; use example.test/v2 Widget")

	unserved := strings.Replace(customVersion("v2", anyContent, "storage: true"), "served: true", "served: false", 1)
	a.defineWidgets(customVersion("v1", anyContent, "storage: false"), unserved).has("status.storedVersions", `["v1","v2"]`)
	a.get(widgetsV2 + "/a").fails(404)
	a.apply(widgetA, "second", widgetYAML("v1", "a", "spec: {size: 2}")).fails(409, `conflict with "first"`)
	a.merge(widgetA, `{"spec":{"size":3}}`).has("apiVersion", "example.test/v1")
	record := a.Store().Get(storage.Key{Resource: "widgets.example.test", Namespace: "default", Name: "a"})
	if !strings.HasPrefix(string(record.Value), `{"apiVersion":"example.test/v2"`) {
		t.Errorf("stored as %s, want v2", record.Value)
	}

	a.defineWidgets(unserved).fails(422, "status.storedVersions[0]")
	a.merge(widgetDefinition+"/status", `{"status":{"storedVersions":["v2"]}}`).ok()
	a.defineWidgets(unserved).ok()
}

func TestWatchEndsOnlyWhenTheKindChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := withWidgets(t, anyContent, "")
		watch, err := a.Watch(t.Context(), a.request(widgetsV1), metav1.ListOptions{})
		if err != nil {
			t.Fatal(err)
		}
		defer watch.Stop()
		var seen []string
		go func() {
			for err == nil {
				var events []registry.Event
				events, err = watch.Next(t.Context())
				for _, event := range events {
					seen = append(seen, event.Object.Name())
				}
			}
		}()

		a.merge(widgetDefinition, `{"metadata":{"labels":{"a":"b"}}}`).ok()
		a.createWidget("a", "").ok()
		if synctest.Wait(); err != nil || !slices.Equal(seen, []string{"a"}) {
			t.Fatalf("after a new label: events of %v and %v, want those of a and an open watch", seen, err)
		}
		a.defineWidgets(customVersion("v1", "{type: object}", "")).ok()
		if synctest.Wait(); !errors.Is(err, io.EOF) {
			t.Errorf("after a new schema: %v, want the end of the watch", err)
		}
	})
}

func TestDeletingADefinitionDeletesItsObjects(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := withWidgets(t, anyContent, "")
		a.createWidget("free", "").ok()
		a.createWidget("a", "").ok()
		a.merge(widgetA, `{"metadata":{"finalizers":["example.test/hold"]}}`).ok()

		a.delete(widgetDefinition, metav1.DeleteOptions{}).has("metadata.finalizers", `["customresourcecleanup.apiextensions.k8s.io"]`).
			has(definitionCondition("Terminating", "reason"), "InstanceDeletionPending")
		a.createWidget("late", "").fails(403, "create not allowed while custom resource definition is terminating")
		synctest.Wait()
		a.get(widgetsV1 + "/free").fails(404)
		a.get(widgetDefinition).has(definitionCondition("Terminating", "reason"), "InstanceDeletionInProgress")

		a.merge(widgetA, `{"metadata":{"finalizers":null}}`).ok()
		a.get(widgetDefinition).fails(404)
	})
}

func TestDeletingADefinitionThatServesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := withWidgets(t, anyContent, "")
		a.createWidget("a", "").ok()
		a.defineWidgets(strings.Replace(customVersion("v1", anyContent, ""), "served: true", "served: false", 1)).ok()
		a.delete(widgetDefinition, metav1.DeleteOptions{}).ok()
		synctest.Wait()
		a.get(widgetDefinition).fails(404)
		a.defineWidgets(customVersion("v1", anyContent, "")).ok()
		a.get(widgetA).fails(404, `"a" not found`)
	})
}

func TestDefinitionsSurviveARestart(t *testing.T) {
	path := filepath.Join(t.TempDir(), "data.db")
	a := openFile(t, path, registry.Options{})
	a.defineWidgets(customVersion("v1", "{type: integer, maximum: 3}", "")).ok()
	a.createWidget("a", "spec: 1").ok()
	version := a.get(widgetDefinition).Get("metadata.resourceVersion").String()
	if err := a.Close(); err != nil {
		t.Fatal(err)
	}

	a = openFile(t, path, registry.Options{})
	a.get(widgetA).has("spec", "1")
	a.merge(widgetA, `{"spec":4}`).fails(422, "less than or equal to 3")
	a.get(widgetDefinition).has("metadata.resourceVersion", version)
}

// A crash can come right after the commit of a create or of a delete.
func TestHalfDoneDefinitionsAreFinishedAtStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := withWidgets(t, anyContent, "")
		a.createWidget("a", "").ok()
		snapshot := a.Store().Snapshot()
		snapshot.Records = slices.DeleteFunc(snapshot.Records, func(r *storage.Record) bool { return r.Name == "widgets.example.test" })
		for _, answer := range []result{
			a.create(definitions, definitionYAML("gadgets", "Gadget", customVersion("v1", anyContent, ""))),
			a.delete(widgetDefinition, metav1.DeleteOptions{}),
		} {
			snapshot.Revision++
			version := fmt.Sprintf(`"resourceVersion":%s,`, answer.ok().Get("metadata.resourceVersion").Raw)
			snapshot.Records = append(snapshot.Records, &storage.Record{
				Key:      storage.Key{Resource: "customresourcedefinitions.apiextensions.k8s.io", Name: answer.Get("metadata.name").Str},
				Revision: snapshot.Revision, Value: []byte(strings.Replace(answer.Raw, version, "", 1)),
			})
		}

		restarted := open(t, registry.Options{Backend: storage.NewMemory(snapshot)})
		synctest.Wait()
		restarted.get(definitions+"gadgets.example.test").has(definitionCondition("Established", "status"), "True")
		restarted.get(widgetDefinition).fails(404)
		if left := restarted.Store().Count("widgets.example.test", ""); left != 0 {
			t.Errorf("%d objects are left", left)
		}
	})
}

// BenchmarkDefinitions installs definitions with a rule each into one group of a new server. The time for each
// should not grow with their number.
func BenchmarkDefinitions(b *testing.B) {
	version := customVersion("v1", "{type: integer, x-kubernetes-validations: [{rule: self > 0}]}", "")
	request := registry.Request{Manager: "benchmark"}
	request.Resource.Group, request.Resource.Version, request.Resource.Resource = "apiextensions.k8s.io", "v1", "customresourcedefinitions"
	installed := 0
	for _, count := range []int{20, 200} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			for b.Loop() {
				r, err := registry.Open(context.Background(), registry.Options{})
				for i := 0; i < count && err == nil; i++ {
					installed++ // new content each time, so that no verdict is remembered
					body := yamlBody(definitionYAML(fmt.Sprint("things", installed), fmt.Sprint("Thing", installed), version))
					_, err = r.Create(context.Background(), request, body, metav1.CreateOptions{})
				}
				if err != nil || r.Close() != nil {
					b.Fatal("install or close: ", err)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*count), "µs/definition")
		})
	}
}
