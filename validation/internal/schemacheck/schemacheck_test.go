package schemacheck

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/santhosh-tekuri/jsonschema/v5"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mini-apiserver/mini-apiserver/schemas"
)

// failures checks {"data": value} against a schema for that one field.
func failures(t *testing.T, rule, value string, secret bool) (lines []string) {
	t.Helper()
	compiler := jsonschema.NewCompiler()
	compiler.Draft, compiler.ExtractAnnotations = jsonschema.Draft7, true
	compiler.Formats["port"] = func(value any) bool { return schemas.FormatProblems("port", value) == nil }
	if err := compiler.AddResource("test:///", strings.NewReader(`{"properties": {"data": `+rule+`}}`)); err != nil {
		t.Fatal(err)
	}
	var tree map[string]any
	if err := json.Unmarshal([]byte(`{"data": `+value+`}`), &tree); err != nil {
		t.Fatal(err)
	}
	for _, err := range check(compiler.MustCompile("test:///"), tree, secret) {
		lines = append(lines, err.Error())
	}
	return lines
}

func TestFailuresAreWordedAsKubernetesDoes(t *testing.T) {
	for _, test := range []struct {
		rule, value string
		want        []string
	}{
		{`{"minimum": 1}`, `1`, nil},
		{`{"minimum": 1, "maximum": 65535}`, `0`, []string{"data: Invalid value: 0: must be between 1 and 65535, inclusive"}},
		{`{"minimum": 0}`, `-1`, []string{"data: Invalid value: -1: must be greater than or equal to 0"}},
		{`{"format": "port"}`, `"a--b"`, []string{`data: Invalid value: "a--b": must not contain consecutive hyphens`}},
		{`{"pattern": "^a", "description": "must start with a"}`, `"b"`, []string{`data: Invalid value: "b": must start with a`}},
		{`{"if": {"minLength": 1}, "then": {"enum": ["A", "B"]}}`, `"C"`, []string{`data: Unsupported value: "C": supported values: "A", "B"`}},
		{`{"maxLength": 1}`, `"ab"`, []string{"data: Too long: may not be more than 1 byte"}},
		{`{"maxItems": 2}`, `[1, 2, 3]`, []string{"data: Too many: 3: must have at most 2 items"}},
		{`{"uniqueItems": true}`, `["a", "a", "b", "b"]`, []string{`data[1]: Duplicate value: "a"`, `data[3]: Duplicate value: "b"`}},
		{`{"properties": {"a": false}}`, `{"a": 1}`, []string{"data.a: Forbidden: may not be set"}},
		{`{"dependencies": {"a": ["b"]}}`, `{"a": 1}`, []string{"data.b: Required value"}},
		{`{"oneOf": [{"required": ["a"]}, {"required": ["b"]}]}`, `{}`, []string{"data: Invalid value: must have exactly one of the allowed forms"}},
		{
			`{"required": ["a", "b", "c", "d", "e"], "properties": {"a": {"minLength": 1, "format": "port"}, "b": {"type": "array"},
				"c": {"minimum": 1, "default": 0}, "d": {"exclusiveMinimum": 0}}}`,
			`{"a": "", "b": null, "c": 0, "d": 0}`,
			[]string{"data.a: Required value", "data.b: Required value", "data.c: Required value", "data.d: Invalid value: 0: must be greater than 0", "data.e: Required value"},
		},
		{
			`{"items": {"allOf": [{"required": ["a"]}]}}`, `[{"a": 1}, {"a": 1}, {}` + strings.Repeat(`, {"a": 1}`, 7) + `, {}]`,
			[]string{"data[2].a: Required value", "data[10].a: Required value"},
		},
		{
			`{"propertyNames": {"pattern": "^x"}, "additionalProperties": {"properties": {"n": {"maximum": 1}}}}`,
			`{"": {"n": 2}, "x/~ %": {"n": 3}}`,
			[]string{
				`data: Invalid value: "": must match the regular expression '^x'`,
				"data[].n: Invalid value: 2: must be less than or equal to 1",
				"data[x/~ %].n: Invalid value: 3: must be less than or equal to 1",
			},
		},
	} {
		if diff := cmp.Diff(test.want, failures(t, test.rule, test.value, false)); diff != "" {
			t.Errorf("%s against %s (-want +got):\n%s", test.value, test.rule, diff)
		}
	}
}

func TestASecretShowsItsKeysButNotItsValues(t *testing.T) {
	got := failures(t, `{"propertyNames": {"const": "a"}, "additionalProperties": {"pattern": "^x"}}`, `{"b": "hunter2"}`, true)
	want := []string{`data: Unsupported value: "b": supported values: "a"`, "data[b]: Invalid value: must match the regular expression '^x'"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestAnUnknownKindDoesNotPass(t *testing.T) {
	errs := Validate(schema.GroupVersionKind{Group: "apps.example.com", Version: "v1", Kind: "Deployment"}, map[string]any{})
	if len(errs) != 1 || errs[0].Type != field.ErrorTypeInternal {
		t.Errorf("got %v, want one internal error", errs)
	}
}
