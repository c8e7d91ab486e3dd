package server_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"sigs.k8s.io/yaml"

	"github.com/mini-apiserver/mini-apiserver/server"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// documentedFields maps a type to its fields' types, and loses each field as it is seen.
type documentedFields struct {
	types  map[string]map[string]string
	unseen map[string]bool
}

func readDocumentedFields(t *testing.T) documentedFields {
	text, err := os.ReadFile("testdata/documented-fields.txt")
	if err != nil {
		t.Fatal(err)
	}
	d := documentedFields{map[string]map[string]string{}, map[string]bool{}}
	for _, line := range strings.Split(strings.TrimSpace(string(text)), "\n")[1:] {
		words := strings.Fields(line)
		d.types[words[0]] = map[string]string{}
		for _, word := range words[1:] {
			name, nested, _ := strings.Cut(word, "=")
			d.types[words[0]][name], d.unseen[words[0]+"."+name] = nested, true
		}
	}
	if len(d.unseen) != 415 {
		t.Fatalf("read %d fields", len(d.unseen))
	}
	return d
}

func (d documentedFields) see(typeName string, value gjson.Result) {
	for _, item := range value.Array() {
		for name, nested := range d.types[typeName] {
			if field := item.Get(name); field.Type != gjson.Null && field.String() != "" {
				delete(d.unseen, typeName+"."+name)
				d.see(nested, field)
			}
		}
	}
}

// holds reports every value of want that got lacks.
func holds(t *testing.T, where string, got, want gjson.Result) {
	t.Helper()
	if want.Type != gjson.JSON && got.Raw != want.Raw {
		t.Errorf("%s = %s, want %s", where, got.Raw, want.Raw)
	}
	if want.Type == gjson.JSON {
		for key, value := range want.ForEach {
			holds(t, where+"."+key.String(), got.Get(gjson.Escape(key.String())), value)
		}
	}
}

func TestEveryDocumentedFieldSurvivesEveryVerbAndARestart(t *testing.T) {
	text, err := os.ReadFile("testdata/documented-objects.yaml")
	if err == nil {
		text, err = yaml.YAMLToJSON(text)
	}
	if err != nil {
		t.Fatal(err)
	}
	samples, file := gjson.ParseBytes(text).Array(), filepath.Join(t.TempDir(), "data.db")
	restart := func() client {
		backend, err := storage.OpenBolt(file)
		if err != nil {
			t.Fatal(err)
		}
		return start(t, server.Options{Backend: backend, Legacy: true})
	}
	pathOf := func(sample gjson.Result) string {
		return sample.Get("path").Str + "/" + sample.Get("object.metadata.name").Str
	}

	c := restart()
	for _, sample := range samples {
		object, path := sample.Get("object"), pathOf(sample)
		stored := c.do("POST", sample.Get("path").Str+"?fieldValidation=Strict", object.Raw).is(201)
		if object.Get("status").Exists() {
			stored = c.do("PATCH", path+"/status", `{"status":`+object.Get("status").Raw+`}`, "Content-Type: application/merge-patch+json").is(200)
		}
		holds(t, "created "+path, stored.Result, object)
		holds(t, "updated "+path, c.do("PUT", path, stored.text).is(200).Result, object)
		applied := `{"apiVersion":"v1","kind":"` + stored.Get("kind").Str + `",` + object.Raw[1:]
		for patchType, patch := range map[string]string{
			"json-patch+json":            `[{"op":"add","path":"/metadata/finalizers","value":["example.test/hold"]}]`,
			"merge-patch+json":           `{"metadata":{"labels":{"merged":"yes"}}}`,
			"strategic-merge-patch+json": `{"metadata":{"labels":{"strategic":"yes"}}}`,
			"apply-patch+yaml":           applied,
		} {
			patched := c.do("PATCH", path+"?fieldManager=test", patch, "Content-Type: application/"+patchType).is(200)
			holds(t, patchType+" "+path, patched.Result, object)
		}
	}
	if err := c.Close(); err != nil {
		t.Fatal(err)
	}

	c, documented := restart(), readDocumentedFields(t)
	for _, sample := range samples {
		object, path := sample.Get("object"), pathOf(sample)
		got := c.get(path).is(200)
		holds(t, "read "+path, got.Result, object)
		documented.see(got.Get("kind").Str, got.Result)

		query := sample.Get("path").Str + "?fieldSelector=metadata.name=" + object.Get("metadata.name").Str
		list := c.get(query).is(200)
		holds(t, "listed "+path, list.Get("items.0"), object)
		documented.see(list.Get("kind").Str, list.Result)

		var event json.RawMessage
		if err := json.NewDecoder(c.open("GET", query+"&watch=1", "").Body).Decode(&event); err != nil {
			t.Fatal(err)
		}
		holds(t, "watched "+path, gjson.GetBytes(event, "object"), object)
		documented.see("WatchEvent", gjson.ParseBytes(event))

		deleted := c.do("DELETE", path, "").is(200)
		holds(t, "deleted "+path, deleted.Get("spec"), object.Get("spec"))
		documented.see(deleted.Get("kind").Str, deleted.Result)
	}

	// What is not stored is seen in its effect, or in an answer.
	const pods = "/api/v1/namespaces/default/pods"
	const binding = `{"apiVersion":"v1","kind":"Binding","metadata":{"name":"late"},"target":{"name":"worker"}}`
	const options = `{"apiVersion":"v1","kind":"DeleteOptions","gracePeriodSeconds":7}`
	c.do("POST", pods, `{"metadata":{"name":"late"},"spec":{"containers":[{"name":"a","image":"a"}]}}`).is(201)
	c.do("POST", pods+"/late/binding?fieldValidation=Strict", binding).is(201)
	c.do("DELETE", pods+"/late", options).is(200).has("spec.nodeName", "worker").has("metadata.deletionGracePeriodSeconds", "7")
	documented.see("Binding", gjson.Parse(binding))
	documented.see("DeleteOptions", gjson.Parse(options))
	documented.see("Status", c.do("POST", pods, `{"metadata":{"name":"bad"}}`).is(422).Result)
	documented.see("Status", c.get(pods+"?resourceVersion=999999").is(504).Result)
	components := c.get("/api/v1/componentstatuses").is(200)
	documented.see("ComponentStatusList", components.Result)
	documented.see("ComponentStatus", c.get("/api/v1/componentstatuses/"+components.Get("items.0.metadata.name").Str).is(200).Result)

	delete(documented.unseen, "ComponentCondition.error") // only an unhealthy component has one
	for field := range documented.unseen {
		t.Errorf("%s was never seen", field)
	}
}
