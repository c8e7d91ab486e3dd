package catalog

import (
	"maps"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v5"
)

// CompileDocument compiles a schema that stands alone, with formats of its own.
func CompileDocument(name, document string, formats map[string]func(any) bool) (*jsonschema.Schema, error) {
	compiler := jsonschema.NewCompiler()
	compiler.ExtractAnnotations = true
	maps.Copy(compiler.Formats, formats)
	if err := compiler.AddResource(rulesBase+name, strings.NewReader(document)); err != nil {
		return nil, err
	}
	compiled, err := compiler.Compile(rulesBase + name)
	if err != nil {
		return nil, err
	}
	linker := ruleCompiler{linked: map[*jsonschema.Schema]bool{}}
	return linker.link(compiled), nil
}
