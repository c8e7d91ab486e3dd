// Package catalog owns the format of the generated files and reads them, one
// definition at a time. Each Go package has two: its shapes (see Shape), and its
// rules, the draft-7 schemas that objects are validated against.
//
// Start reading at [Catalog]. packages.go lists the API versions that are described.
package catalog

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// The folders of the generated files.
const (
	ShapesDir = "generated/shapes"
	RulesDir  = "generated/rules"
)

// Catalog reads generated files and keeps what it has parsed. It is safe for
// concurrent use.
type Catalog struct {
	files  fs.FS
	lines  Memo[string, map[string][]byte]
	names  Memo[schema.GroupVersionKind, string]
	shapes Memo[string, *Shape]
	rules  ruleCompiler
}

// New returns a catalog of files, which holds ShapesDir and RulesDir.
func New(files fs.FS) *Catalog { return &Catalog{files: files} }

// Memo keeps the successful results of a function by key. Callers that race
// may each run the function, but all get the same result.
type Memo[K comparable, V any] struct{ results sync.Map }

// Get returns the result for key, from build if there is none yet.
func (m *Memo[K, V]) Get(key K, build func() (V, error)) (V, error) {
	result, ok := m.results.Load(key)
	if !ok {
		built, err := build()
		if err != nil {
			return built, err
		}
		result, _ = m.results.LoadOrStore(key, built)
	}
	return result.(V), nil
}

// FileOf is the path of the file in dir that holds the named definition.
func FileOf(dir, name string) string {
	pkg, _ := SplitName(name)
	return dir + "/" + pkg + ".json"
}

// Encode renders a file. Each definition is one line, so that it can be found
// without parsing the rest, and blank lines keep git's merges of neighbours apart.
func Encode(definitions map[string]any) ([]byte, error) {
	var lines [][]byte
	for _, name := range slices.Sorted(maps.Keys(definitions)) {
		definition, err := json.Marshal(definitions[name])
		if err != nil {
			return nil, fmt.Errorf("encoding %s: %w", name, err)
		}
		lines = append(lines, fmt.Appendf(nil, "%q: %s", name, definition))
	}
	const frame = `{"$schema": "http://json-schema.org/draft-07/schema#", "definitions": {` + "\n\n%s\n\n}}\n"
	return fmt.Appendf(nil, frame, bytes.Join(lines, []byte(",\n\n"))), nil
}

// definition returns the JSON of a definition, or an fs.ErrNotExist.
func (c *Catalog) definition(dir, name string) ([]byte, error) {
	file := FileOf(dir, name)
	lines, err := c.lines.Get(file, func() (map[string][]byte, error) {
		data, err := fs.ReadFile(c.files, file)
		lines := map[string][]byte{}
		for line := range bytes.Lines(data) {
			if key, definition, ok := bytes.Cut(line, []byte(`": `)); ok && key[0] == '"' {
				lines[string(key[1:])] = bytes.TrimRight(definition, ",\r\n")
			}
		}
		return lines, err
	})
	if err != nil {
		return nil, err
	}
	if lines[name] == nil {
		return nil, fmt.Errorf("definition %s: %w", name, fs.ErrNotExist)
	}
	return lines[name], nil
}

// NameOf returns the name of a built-in kind's definition.
func (c *Catalog) NameOf(gvk schema.GroupVersionKind) (string, error) {
	return c.names.Get(gvk, func() (string, error) {
		for _, pkg := range Packages() {
			if pkg.Group != gvk.Group || pkg.Version() != gvk.Version {
				continue
			}
			name := Name(pkg.Import, gvk.Kind)
			shape, err := c.Shape(name)
			if err == nil && slices.Contains(shape.Kinds, Kind(gvk)) {
				return name, nil
			}
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return "", err
			}
		}
		return "", fmt.Errorf("%s %s is not a built-in kind", gvk.GroupVersion(), gvk.Kind)
	})
}

// Shape returns the named definition, which the caller must not change.
func (c *Catalog) Shape(name string) (*Shape, error) {
	return c.shapes.Get(name, func() (*Shape, error) {
		data, err := c.definition(ShapesDir, name)
		if err != nil {
			return nil, err
		}
		shape := &Shape{}
		return shape, json.Unmarshal(data, shape)
	})
}

// Closure returns the named definitions and all that they refer to, by name.
func (c *Catalog) Closure(names ...string) (map[string]*Shape, error) {
	closure := map[string]*Shape{}
	for pending := slices.Clone(names); len(pending) > 0; pending = pending[1:] {
		if closure[pending[0]] != nil {
			continue
		}
		shape, err := c.Shape(pending[0])
		if err != nil {
			return nil, err
		}
		closure[pending[0]] = shape
		pending = append(pending, shape.Refs()...)
	}
	return closure, nil
}
