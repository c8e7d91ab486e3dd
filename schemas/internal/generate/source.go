package main

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// source reads Go packages of the k8s.io modules, on demand and without type checking.
type source struct {
	moduleDirs map[string]string
	packages   map[string]*goPackage
}

type goPackage struct {
	importPath string
	types      map[string]declaration
	constants  map[string]declaration
}

// declaration is a named type or a constant.
type declaration struct {
	name     string
	typeName string   // of a constant
	expr     ast.Expr // the type's definition or the constant's value
	markers  markers
	pkg      *goPackage
	imports  map[string]string // of its file, by local name
}

func newSource() (*source, error) {
	list := exec.Command("go", "list", "-m", "-f", "{{.Path}} {{.Dir}}",
		"k8s.io/api", "k8s.io/apimachinery", "k8s.io/apiextensions-apiserver", "k8s.io/kube-aggregator", "k8s.io/metrics")
	list.Stderr = os.Stderr
	out, err := list.Output()
	if err != nil {
		return nil, fmt.Errorf("finding the API modules: %w", err)
	}
	s := &source{moduleDirs: map[string]string{}, packages: map[string]*goPackage{}}
	for line := range strings.Lines(string(out)) {
		module, dir, _ := strings.Cut(strings.TrimSpace(line), " ")
		if dir == "" {
			return nil, fmt.Errorf("%s is not downloaded: run go mod download", module)
		}
		s.moduleDirs[module] = dir
	}
	return s, nil
}

func (s *source) load(importPath string) (*goPackage, error) {
	if pkg := s.packages[importPath]; pkg != nil {
		return pkg, nil
	}
	module, within, _ := strings.Cut(strings.TrimPrefix(importPath, "k8s.io/"), "/")
	moduleDir := s.moduleDirs["k8s.io/"+module]
	if moduleDir == "" {
		return nil, fmt.Errorf("package %s is in no API module", importPath)
	}
	paths, err := filepath.Glob(filepath.Join(moduleDir, within, "*.go"))
	if err != nil {
		return nil, err
	}
	pkg := &goPackage{importPath: importPath, types: map[string]declaration{}, constants: map[string]declaration{}}
	for _, path := range paths {
		if name := filepath.Base(path); strings.Contains(name, "generated") || strings.HasSuffix(name, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments|parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		pkg.add(file)
	}
	s.packages[importPath] = pkg
	return pkg, nil
}

func (p *goPackage) add(file *ast.File) {
	imports := map[string]string{}
	for _, spec := range file.Imports {
		importPath := strings.Trim(spec.Path.Value, `"`)
		if spec.Name != nil {
			imports[spec.Name.Name] = importPath
		} else {
			imports[path.Base(importPath)] = importPath
		}
	}
	for _, decl := range file.Decls {
		group, ok := decl.(*ast.GenDecl)
		if !ok {
			continue
		}
		for _, spec := range group.Specs {
			d := declaration{pkg: p, imports: imports}
			switch spec := spec.(type) {
			case *ast.TypeSpec:
				d.name, d.expr, d.markers = spec.Name.Name, spec.Type, markersOf(cmp.Or(spec.Doc, group.Doc))
				p.types[d.name] = d
			case *ast.ValueSpec:
				if group.Tok != token.CONST || len(spec.Values) != 1 {
					continue
				}
				d.name, d.expr = spec.Names[0].Name, spec.Values[0]
				if typ, ok := spec.Type.(*ast.Ident); ok {
					d.typeName = typ.Name
				} else if conversion, ok := d.expr.(*ast.CallExpr); ok {
					d.typeName = fmt.Sprint(conversion.Fun)
				}
				p.constants[d.name] = d
			}
		}
	}
}

// resolve finds the package and the name that an identifier in d, qualified or not, stands for.
func (s *source) resolve(d declaration, expr ast.Expr) (*goPackage, string, error) {
	switch expr := expr.(type) {
	case *ast.Ident:
		return d.pkg, expr.Name, nil
	case *ast.SelectorExpr:
		pkg, err := s.load(d.imports[fmt.Sprint(expr.X)])
		return pkg, expr.Sel.Name, err
	}
	return nil, "", fmt.Errorf("%s.%s: unsupported %T", d.pkg.importPath, d.name, expr)
}

// text evaluates a constant string expression in d.
func (s *source) text(d declaration, expr ast.Expr) (string, error) {
	switch expr := expr.(type) {
	case *ast.BasicLit:
		return strconv.Unquote(expr.Value)
	case *ast.CallExpr:
		return s.text(d, expr.Args[0])
	case *ast.BinaryExpr:
		left, leftErr := s.text(d, expr.X)
		right, rightErr := s.text(d, expr.Y)
		return left + right, cmp.Or(leftErr, rightErr)
	}
	pkg, name, err := s.resolve(d, expr)
	if err != nil {
		return "", err
	}
	constant, ok := pkg.constants[name]
	if !ok {
		return "", fmt.Errorf("%s has no constant %s", pkg.importPath, name)
	}
	return s.text(constant, constant.expr)
}

// constantsOf returns the sorted values that are declared for a string type.
func (s *source) constantsOf(typ declaration) ([]string, error) {
	var values []string
	for _, constant := range typ.pkg.constants {
		if constant.typeName == typ.name {
			value, err := s.text(constant, constant.expr)
			if err != nil {
				return nil, err
			}
			values = append(values, value)
		}
	}
	slices.Sort(values)
	return slices.Compact(values), nil
}

// markers holds the values of a comment's "+name=value" lines, by name.
type markers map[string][]string

// A marker may be wrapped in one that says how mature it is.
var markerLine = regexp.MustCompile(`^\s*(?:\+k8s:(?:alpha|beta)\([^)]*\)=)?\+([^=\s]+)=?(.*?)(?: +#.*)?\s*$`)

func markersOf(comment *ast.CommentGroup) markers { return parseMarkers(comment.Text()) }

func parseMarkers(text string) markers {
	found := markers{}
	for line := range strings.Lines(text) {
		if match := markerLine.FindStringSubmatch(line); match != nil {
			found[match[1]] = append(found[match[1]], match[2])
		}
	}
	return found
}

func (m markers) has(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return m[name] != nil })
}

func (m markers) value(name string) string {
	if len(m[name]) == 0 {
		return ""
	}
	return m[name][0]
}
