package catalog

import (
	"bytes"
	"io"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v5"

	"github.com/mini-apiserver/mini-apiserver/schemas/internal/formats"
)

// Each definition is a resource of its own under this address. Nothing is fetched.
const rulesBase = "rules:///"

// ruleCompiler shares one compiler among all kinds, so that a definition is
// compiled once however many kinds use it.
type ruleCompiler struct {
	compiled Memo[string, *jsonschema.Schema]

	mu       sync.Mutex
	compiler *jsonschema.Compiler
	linked   map[*jsonschema.Schema]bool
}

// Rules returns the compiled rules of the named definition.
func (c *Catalog) Rules(name string) (*jsonschema.Schema, error) {
	r := &c.rules
	return r.compiled.Get(name, func() (*jsonschema.Schema, error) {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.compiler == nil {
			r.compiler, r.linked = c.newCompiler(), map[*jsonschema.Schema]bool{}
		}
		compiled, err := r.compiler.Compile(rulesBase + name)
		if err != nil {
			// The compiler would hand out its half-made schemas next time.
			r.compiler = nil
			return nil, err
		}
		return r.link(compiled), nil
	})
}

func (c *Catalog) newCompiler() *jsonschema.Compiler {
	compiler := jsonschema.NewCompiler()
	compiler.Draft = jsonschema.Draft7
	compiler.ExtractAnnotations = true
	for name, check := range formats.All() {
		compiler.Formats[name] = func(value any) bool { return len(check(value)) == 0 }
	}
	compiler.LoadURL = func(url string) (io.ReadCloser, error) {
		definition, err := c.definition(RulesDir, strings.TrimPrefix(url, rulesBase))
		return io.NopCloser(bytes.NewReader(definition)), err
	}
	return compiler
}

// link replaces references by their targets: the library visits a value once
// for the reference and again for the target. A schema that was linked before
// may be in use, and is left alone.
func (r *ruleCompiler) link(s *jsonschema.Schema) *jsonschema.Schema {
	if s.Ref != nil {
		return r.link(s.Ref)
	}
	if r.linked[s] {
		return s
	}
	r.linked[s] = true
	for name, property := range s.Properties {
		s.Properties[name] = r.link(property)
	}
	for i, part := range s.AllOf {
		s.AllOf[i] = r.link(part)
	}
	for _, elements := range []*any{&s.Items, &s.AdditionalProperties} {
		if element, ok := (*elements).(*jsonschema.Schema); ok {
			*elements = r.link(element)
		}
	}
	return s
}
