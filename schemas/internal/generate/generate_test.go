package main

import (
	"bytes"
	"io/fs"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"k8s.io/apimachinery/pkg/util/json"

	"github.com/mini-apiserver/mini-apiserver/schemas/internal/catalog"
)

var loadedTypes = sync.OnceValues(loadTypes)

func generateFrom(t *testing.T, constraints fs.FS) (fstest.MapFS, error) {
	t.Helper()
	types, err := loadedTypes()
	if err != nil {
		t.Fatal(err)
	}
	return generate(types, constraints)
}

func yamlFiles(texts ...string) fs.FS {
	files := fstest.MapFS{}
	for i, text := range texts {
		files[string(rune('a'+i))+".yaml"] = &fstest.MapFile{Data: []byte(text)}
	}
	return files
}

func TestGeneratedFilesAreCurrent(t *testing.T) {
	files, err := generateFrom(t, os.DirFS("../../constraints"))
	if err != nil {
		t.Fatal(err)
	}
	for path, want := range files {
		if got, _ := os.ReadFile("../../" + path); !bytes.Equal(got, want.Data) {
			t.Errorf("%s is out of date: run go generate ./schemas", path)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	const port = "core.v1.ContainerPort: "
	for want, files := range map[string][]string{
		"core.v1.Pods: no kind uses such a type":                {"core.v1.Pods: {required: [spec]}"},
		"core.v9: no kind uses such a type":                     {"core.v9: {enforce: markers}"},
		`no field "nam"`:                                        {port + "{properties: {nam: {maxLength: 1}}}"},
		`no field "port"`:                                       {port + "{required: [port]}"},
		`unknown format "dns"`:                                  {port + "{properties: {name: {format: dns}}}"},
		"maxlength is not a keyword":                            {port + "{properties: {name: {maxlength: 1}}}"},
		`minimum is not a keyword for a value of type "string"`: {port + "{properties: {name: {minimum: 1}}}"},
		"has no constants":                                      {port + "{properties: {name: {enum: marked}}}"},
		"missing closing )":                                     {port + "{properties: {name: {pattern: (}}}"},
		"expected integer":                                      {port + "{properties: {name: {maxLength: many}}}"},
		"already set in map":                                    {port + "{}\n" + port + "{}"},
		"name: maxLength: given twice":                          {port + "{properties: {name: {maxLength: 1}}}", port + "{properties: {name: {maxLength: 2}}}"},
	} {
		if _, err := generateFrom(t, yamlFiles(files...)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want an error with %q", files, err, want)
		}
	}
}

func TestRulesMeanWhatTheReadmeSays(t *testing.T) {
	files, err := generateFrom(t, yamlFiles(`
x-name: &name {format: dns-label}
core.v1.Container:
  required: [name]
  properties:
    name: *name
    args: {items: *name}
    lifecycle: {required: [preStop]}
core.v1.Lifecycle: {properties: {stopSignal: {enum: marked}}}
core.v1.LocalObjectReference: {required: [name]}
core.v1.ResourceList: {additionalProperties: {format: non-negative-quantity}}
core.v1.NodeAddress:
  properties: {type: {enum: [Hostname]}}
  if: {properties: {type: {enum: [Hostname]}}}
  then: {required: [address]}
rbac.v1.PolicyRule: {required: [verbs]}
resource.v1: {enforce: markers}
resource.v1.DeviceTaint: {optional: [key]}
`, `core.v1.Container: {required: [image]}`))
	if err != nil {
		t.Fatal(err)
	}
	rules := catalog.New(files)
	for _, test := range []struct {
		name, value string
		valid       bool
	}{
		{"core.v1.Container", `{"name": "a", "image": "b"}`, true},
		{"core.v1.Container", `{"name": "", "image": "b"}`, false},
		{"core.v1.Container", `{"name": "a"}`, false},
		{"core.v1.Container", `{"name": "a", "image": "b", "args": [""]}`, false},
		{"core.v1.Container", `{"name": "a", "image": "b", "lifecycle": {}}`, false},
		{"core.v1.Container", `{"name": "a", "image": "b", "lifecycle": {"preStop": {}, "stopSignal": "SIGHUP"}}`, true},
		{"core.v1.Container", `{"name": "a", "image": "b", "lifecycle": {"preStop": {}, "stopSignal": ""}}`, false},
		{"apps.v1.Deployment", `{"spec": {"template": {"spec": {"containers": [{"name": "A", "image": "b"}]}}}}`, false},
		{"core.v1.Pod", `{"spec": {"containers": null, "overhead": {"cpu": "0"}}, "status": {"phase": "Odd"}}`, true},
		{"core.v1.Pod", `{"spec": {"overhead": {"cpu": "-1m"}}}`, false},
		{"core.v1.SecretEnvSource", `{}`, false},
		{"core.v1.NodeAddress", `{"type": "", "address": ""}`, true},
		{"core.v1.NodeAddress", `{"type": "Hostname", "address": ""}`, false},
		{"core.v1.NodeAddress", `{"type": "Other", "address": "a"}`, false},
		{"rbac.v1.PolicyRule", `{"verbs": ["get"]}`, true},
		{"rbac.v1.PolicyRule", `{"verbs": []}`, false},
		{"rbac.v1.PolicyRule", `{"verbs": null}`, false},
		{"resource.v1.DeviceTaint", `{"key": "", "effect": "NoSchedule"}`, true},
		{"resource.v1.DeviceTaint", `{"key": "", "effect": "Other"}`, false},
		{"resource.v1.DeviceTaint", `{"key": "", "effect": ""}`, false},
		{"resource.v1.DeviceClassSpec", `{"extendedResourceName": "no name"}`, false},
		{"resource.v1.DeviceClassSpec", `{"selectors": [{}` + strings.Repeat(", {}", 31) + `]}`, true},
		{"resource.v1.DeviceClassSpec", `{"selectors": [{}` + strings.Repeat(", {}", 32) + `]}`, false},
	} {
		var value any
		if err := json.Unmarshal([]byte(test.value), &value); err != nil {
			t.Fatal(err)
		}
		schema, err := rules.Rules(test.name)
		if err != nil {
			t.Fatal(err)
		}
		if err := schema.Validate(value); (err == nil) != test.valid {
			t.Errorf("%s %s: got %v, want valid = %t", test.name, test.value, err, test.valid)
		}
	}
}
