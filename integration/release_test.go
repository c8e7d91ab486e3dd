package integration

import (
	"compress/gzip"
	"flag"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/mini-apiserver/mini-apiserver/controllers"
)

// Each testdata/format-N.db.gz was written by a release, with an object of every kind, a custom resource and
// a node's stats. Beside it is what that release answered. Neither file ever changes.
func TestDataOfEveryReleaseOpensWhole(t *testing.T) {
	t.Parallel()
	files, _ := filepath.Glob("testdata/format-*.db.gz")
	if len(files) == 0 {
		t.Fatal("there are no data files to open")
	}
	for _, file := range files {
		data := t.TempDir()
		unpack(t, file, filepath.Join(data, "mini-apiserver.db"))
		s := serve(t, "--data-dir", data, "--controllers", "none", "--event-ttl", "2000000h")
		for path, want := range gjson.Parse(readText(t, strings.TrimSuffix(file, "db.gz")+"json")).ForEach {
			got, err := s.client().RESTClient().Get().AbsPath(path.Str).DoRaw(t.Context())
			if strings.HasPrefix(path.Str, "/apis/metrics.k8s.io/") { // the Summary is kept, but is long stale
				if !apierrors.IsNotFound(err) {
					t.Errorf("%s: got %s, %v", path, got, err)
				}
				continue
			}
			if err != nil {
				t.Errorf("%s: %v", path, err)
			}
			wantValues(t, path.Str, gjson.ParseBytes(got), want)
		}
		for sort, taken := range map[string]string{"clusterip": "--clusterip=10.0.0.80", "nodeport": "--node-port=30080"} {
			refusal, _ := s.tryKubectl("", "create", "service", sort, "other", "--tcp=80", taken)
			wantText(t, refusal, "already allocated")
		}
	}
}

func unpack(t *testing.T, from, to string) {
	t.Helper()
	packed, err := gzip.NewReader(strings.NewReader(readText(t, from)))
	if err != nil {
		t.Fatal(err)
	}
	data, err := io.ReadAll(packed)
	if err == nil {
		err = os.WriteFile(to, data, 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func readText(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// wantValues lets a later release add fields, but not lose or change one.
func wantValues(t *testing.T, where string, got, want gjson.Result) {
	t.Helper()
	if want.Type == gjson.JSON && got.Type == gjson.JSON {
		for key, value := range want.ForEach {
			wantValues(t, where+" "+key.String(), got.Get(gjson.Escape(key.String())), value)
		}
	} else if got.Type != want.Type || got.String() != want.String() {
		t.Errorf("%s = %s, want %s", where, got.Raw, want.Raw)
	}
}

var recordSurface = flag.Bool("record-surface", false, "add what is new to testdata/surface.txt")

// The Go names are held by .ci/surface.
func TestTheSurfaceOnlyGrows(t *testing.T) {
	t.Parallel()
	const file = "testdata/surface.txt"
	present := slices.Concat(commandSurface(t), servedSurface(t), sourceSurface(t))
	for _, name := range controllers.Names() {
		present = append(present, "controller "+name)
	}
	recorded := strings.FieldsFunc(readText(t, file), func(r rune) bool { return r == '\n' })
	if *recordSurface {
		recorded = slices.Compact(slices.Sorted(slices.Values(slices.Concat(recorded, present))))
		if err := os.WriteFile(file, []byte(strings.Join(recorded, "\n")+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, item := range recorded {
		if !slices.Contains(present, item) {
			t.Errorf("promised to users, and gone: %s", item)
		}
	}
	for _, item := range present {
		if !slices.Contains(recorded, item) {
			t.Errorf("new, and promised for good once \"make surface\" records it: %s", item)
		}
	}
}

// commandSurface reads the commands and their flags from the help.
func commandSurface(t *testing.T, words ...string) (items []string) {
	help, err := exec.Command(serverBinary(t), append(words, "--help")...).Output()
	if err != nil {
		t.Fatal(err)
	}
	command := strings.Join(append([]string{"command"}, words...), " ")
	for _, match := range regexp.MustCompile(`(?m)^  (?:-., |    )(--[a-z-]+)`).FindAllStringSubmatch(string(help), -1) {
		items = append(items, command+" "+match[1])
	}
	_, below, _ := strings.Cut(string(help), "Available Commands:\n")
	below, _, _ = strings.Cut(below, "\n\n")
	for line := range strings.Lines(below) {
		items = append(items, commandSurface(t, append(slices.Clip(words), strings.Fields(line)[0])...)...)
	}
	return items
}

func servedSurface(t *testing.T) (items []string) {
	_, lists, err := bare(t).client().ServerGroupsAndResources()
	if err != nil {
		t.Fatal(err)
	}
	for _, list := range lists {
		for _, resource := range list.APIResources {
			for _, verb := range resource.Verbs {
				items = append(items, "resource "+list.GroupVersion+" "+resource.Name+" "+verb)
			}
		}
	}
	return items
}

// sourceSurface finds the annotations, environment variables and other routes, which no request lists.
func sourceSurface(t *testing.T) (items []string) {
	sorts := map[string]*regexp.Regexp{
		"annotation mini-apiserver.io/": regexp.MustCompile(
			`prefix ?\+ ?"([a-z-]+)"|"([a-z-]+)": +(?:duration|choice|amount)\(|Label = "mini-apiserver.io/([a-z-]+)"`),
		"variable ":   regexp.MustCompile(`"(MINI_APISERVER_[A-Z_]+)"`),
		"route ":      regexp.MustCompile(`(?:\bget|router\.[A-Z][a-z]+)\("(/[^"]*)"|"(/(?:health|live|ready)z)"`),
		"route /test": regexp.MustCompile(`add\(http\.Method[A-Za-z]+, "(/[^"]*)"`),
	}
	for _, folder := range []string{"cmd", "server", "controllers", "registry", "internal"} {
		err := filepath.WalkDir(filepath.Join("..", folder), func(path string, _ fs.DirEntry, err error) error {
			if strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") {
				text := readText(t, path)
				for sort, pattern := range sorts {
					for _, match := range pattern.FindAllStringSubmatch(text, -1) {
						items = append(items, sort+strings.Join(match[1:], ""))
					}
				}
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return items
}
