package manifests

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const head = "apiVersion: v1\nkind: Pod\n"

// summary gives each document's place and the line of its first image, or its error.
func summary(t *testing.T, text string) string {
	t.Helper()
	documents, err := Reader{Stdin: strings.NewReader(text)}.Read(Stdin)
	if err != nil {
		return err.Error()
	}
	var parts []string
	for _, d := range documents {
		if err := d.loadable(); err != nil {
			parts = append(parts, err.Error())
		} else {
			parts = append(parts, fmt.Sprint(d.place(), " ", d.Metadata.Name, " ", d.Line("spec.containers[0].image")))
		}
	}
	return strings.ReplaceAll(strings.Join(parts, "; "), stdinName, "")
}

func TestDocumentsAndTheirLines(t *testing.T) {
	pod := func(name string) string {
		return head + "metadata: {name: " + name + "}\nspec:\n  containers:\n  - name: c\n    image: i\n"
	}
	const asJSON = `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "j"}}`
	for text, want := range map[string]string{
		"# about\n---\n" + pod("a") + "---\n\n--- # empty\n" + pod("b"):                                             ":3 a 9; :13 b 19",
		"\ufeff" + strings.ReplaceAll(pod("a")+"---\n"+pod("b"), "\n", "\r\n"):                                      ":1 a 7; :9 b 15",
		strings.ReplaceAll(pod("a")+"---\n"+pod("b"), "\n", "\r"):                                                   ":1 a 7; :9 b 15",
		"%YAML 1.1\n---\n" + pod("a") + "...\n" + pod("b"):                                                          ":3 a 9; :11 b 17",
		"---\n# Source: shop/templates/a.yaml\n" + pod("a") + "---\n# Source: shop/charts/db/b.yaml\n\n" + pod("b"): "templates/a.yaml:1 a 7; charts/db/b.yaml:2 b 8",
		asJSON + "\n\n" + asJSON + "\n# the end\n":                                                                  ":1 j 1; :3 j 3",
		"apiVersion: v1\nkind: PodList\nitems:\n- metadata: {name: a}\n- metadata: {name: b}\n  spec: {}\n":         ":4 a 4; :5 b 6",
		pod("a") + "x: &x {a: 1}\nz: {<<: *x, a: 2}\n":                                                              ":1 a 7",

		pod("a") + "---\n" + head + "a: b: c\n---\n" + pod("c"): ":1 a 7; :11: invalid YAML: mapping values are not allowed in this context; :13 c 19",
		pod("a") + "spec: {}\n":                                 `:8: mapping key "spec" already defined at line 4`,
		head + "password: *sesame\n":                            ":1: invalid YAML: unknown anchor",
		"  apiVersion: v1\nkind: Pod\n":                         ":1: invalid YAML: did not find expected <document start>",
		"- 1\n":                                                 ":1: the document is not an object with an apiVersion and a kind",
		"# nothing\n":                                           "<stdin> holds no objects",
	} {
		if got := summary(t, text); got != want {
			t.Errorf("%q:\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestPathsAsErrorsSpellThem(t *testing.T) {
	const text = head + "metadata:\n  name: a\n  labels:\n    app: x\n    app.kubernetes.io/name: y\n" +
		"spec:\n  containers:\n  - name: a\n  - name: b\n    ports: []\n"
	documents, _ := Reader{Stdin: strings.NewReader(text)}.Read(Stdin)
	for path, want := range map[string]int{
		"metadata.labels[app.kubernetes.io/name]": 7, "metadata.labels.app.kubernetes.io/name": 7, "metadata.labels[app]": 6,
		"spec.containers[1].image": 11, "spec.containers.ports": 12, "spec.containers[7]": 9, "status": 1,
	} {
		if got := documents[0].Line(path); got != want {
			t.Errorf("%s is at line %d, want %d", path, got, want)
		}
	}
}

func TestInvalidYAMLNamesItsLikelyCause(t *testing.T) {
	for text, want := range map[string]string{
		"a:\n\tb: c\n":          "not tabs",
		"a:\u00a0b\nc: d\n":     "no-break space",
		"```yaml\na: b\n```\n":  "Markdown fence",
		"{{- if .on }}\na: b\n": "helm template",
	} {
		documents, err := Reader{Stdin: strings.NewReader(text)}.Read(Stdin)
		if err != nil || !strings.Contains(fmt.Sprint(documents[0].Err), want) {
			t.Errorf("%q: got %v, %v", text, documents, err)
		}
	}
}

func TestAChartOrKustomizationGivesThePipe(t *testing.T) {
	for file, want := range map[string]string{"Chart.yaml": "helm template", "kustomization.yaml": "kubectl kustomize"} {
		folder := filepath.Join(t.TempDir(), "my app")
		if err := errors.Join(os.Mkdir(folder, 0o700), os.WriteFile(filepath.Join(folder, file), nil, 0o600)); err != nil {
			t.Fatal(err)
		}
		_, err := Reader{Command: "check -"}.Read(filepath.Dir(folder))
		if want += " '" + folder + "' | check -"; err == nil || !strings.HasSuffix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
