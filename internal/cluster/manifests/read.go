package manifests

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// read returns the objects of a file, or of all manifests in and below a folder.
func read(path string) ([]*document, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return readFile(path)
	}
	var documents []*document
	err = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		hidden := name != "." && strings.HasPrefix(entry.Name(), ".")
		if hidden && entry.IsDir() {
			return fs.SkipDir
		}
		if hidden || entry.IsDir() || !slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))) {
			return nil
		}
		more, err := readFile(filepath.Join(path, name))
		documents = append(documents, more...)
		return err
	})
	return documents, err
}

func readFile(path string) ([]*document, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	f := file{path: path}
	if isJSON(text) {
		err = f.addJSON(text)
	} else {
		err = f.addYAML(text)
	}
	return f.documents, err
}

// isJSON reports text that begins with a JSON object, and is no stream of YAML documents. YAML is not quite a superset:
// it knows neither JSON's surrogate pairs nor one object straight after another.
func isJSON(text []byte) bool {
	return bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) && !bytes.Contains(text, []byte("\n---")) &&
		json.NewDecoder(bytes.NewReader(text)).Decode(&struct{}{}) == nil
}

// file gathers the documents of one path.
type file struct {
	path      string
	documents []*document
}

func (f *file) addJSON(text []byte) error {
	line, counted := 1, 0
	lineAt := func(offset int) int { // offsets only grow
		line, counted = line+bytes.Count(text[counted:offset], []byte("\n")), offset
		return line
	}
	for decoder := json.NewDecoder(bytes.NewReader(text)); ; {
		var data json.RawMessage
		err := decoder.Decode(&data)
		if errors.Is(err, io.EOF) {
			return nil
		}
		start := int(decoder.InputOffset()) - len(data)
		if err != nil {
			return fmt.Errorf("%s: after line %d: %w", f.path, lineAt(start), err)
		}
		if err := f.add(data, lineAt(start), func(_ int, item gjson.Result) int { return lineAt(start + item.Index) }); err != nil {
			return err
		}
	}
}

func (f *file) addYAML(text []byte) error {
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var root yaml.Node
		var value any
		err := decoder.Decode(&root)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			readAsKubectl(&root)
			err = root.Decode(&value)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", f.path, err)
		}
		if value == nil {
			continue
		}
		top := root.Content[0]
		data, err := json.Marshal(value)
		if err != nil {
			return fmt.Errorf("%s:%d: %w", f.path, top.Line, err)
		}
		var list struct{ Items []yaml.Node }
		_ = top.Decode(&list) // only for the lines, if it is a list
		if err := f.add(data, top.Line, func(i int, _ gjson.Result) int { return list.Items[i].Line }); err != nil {
			return err
		}
	}
}

// readAsKubectl gives scalars the meaning that kubectl's older YAML parser, which tells no lines, gives them:
// "yes" and "off" are booleans, while dates and keys are text.
func readAsKubectl(node *yaml.Node) {
	for i, child := range node.Content {
		readAsKubectl(child)
		if node.Kind == yaml.MappingNode && i%2 == 0 && child.Kind == yaml.ScalarNode && child.Tag != "!!merge" {
			child.Tag = "!!str"
		}
	}
	var truth bool
	if node.Tag == "!!timestamp" {
		node.Tag = "!!str"
	} else if node.Tag == "!!str" && node.Style == 0 && len(node.Value) <= len("yes") && node.Decode(&truth) == nil {
		node.Tag, node.Value = "!!bool", strconv.FormatBool(truth)
	}
}

// add takes an object, or the items of a list.
func (f *file) add(data []byte, line int, lineOf func(i int, item gjson.Result) int) error {
	kind, isList := strings.CutSuffix(gjson.GetBytes(data, "kind").Str, "List")
	items := gjson.GetBytes(data, "items")
	if !isList || !items.Exists() || !items.IsArray() && items.Type != gjson.Null {
		return f.addObject(data, line, metav1.TypeMeta{})
	}
	var implied metav1.TypeMeta // the items of a PodList do not say that they are Pods
	if kind != "" {
		implied = metav1.TypeMeta{Kind: kind, APIVersion: gjson.GetBytes(data, "apiVersion").Str}
	}
	for i, item := range items.Array() {
		if err := f.addObject([]byte(item.Raw), lineOf(i, item), implied); err != nil {
			return err
		}
	}
	return nil
}

func (f *file) addObject(data []byte, line int, implied metav1.TypeMeta) error {
	d := &document{file: f.path, line: line, data: data, TypeMeta: implied}
	switch err := json.Unmarshal(data, d); {
	case data[0] != '{':
		return fmt.Errorf("%s: the document is not an object with an apiVersion and a kind", d.place())
	case err != nil:
		return fmt.Errorf("%s: %w", d.place(), err)
	case d.APIVersion == "" || d.Kind == "":
		return fmt.Errorf("%s: the document lacks its apiVersion or its kind", d.place())
	case d.Metadata.Name == "":
		return fmt.Errorf("%s: the %s has no metadata.name; a generated name would make another at each start", d.place(), d.Kind)
	}
	f.documents = append(f.documents, d)
	return nil
}
