// Package expression compiles the CEL of admission webhooks and policies.
//
// The admission library's own compiler makes two dozen environments for each policy. This one shares them, and makes
// a policy's own only if it has variables. Start reading at [NewCompiler].
package expression

import (
	"context"
	"fmt"
	"slices"

	"github.com/google/cel-go/cel"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	admissioncel "k8s.io/apiserver/pkg/admission/plugin/cel"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	apiservercel "k8s.io/apiserver/pkg/cel"
	"k8s.io/apiserver/pkg/cel/environment"
)

// Use is what an expression is for. It decides what the expression can see, and must return.
type Use int

// The uses.
const (
	Condition Use = iota
	Message
	AuditAnnotation
	JSONPatch
	ApplyConfiguration
	variable
)

// source is an expression as the admission library takes it.
type source struct {
	use        Use
	name, text string
}

func (s source) GetName() string       { return s.name }
func (s source) GetExpression() string { return s.text }

func (s source) ReturnTypes() []*cel.Type {
	switch s.use {
	case Condition:
		return []*cel.Type{cel.BoolType}
	case Message:
		return []*cel.Type{cel.StringType}
	case AuditAnnotation:
		return []*cel.Type{cel.StringType, cel.NullType}
	case JSONPatch:
		return []*cel.Type{cel.ListType(cel.ObjectType("JSONPatch"))}
	case ApplyConfiguration:
		return []*cel.Type{cel.ObjectType("Object")}
	default:
		return nil
	}
}

// Program is a compiled expression, or its Error. It is safe for concurrent use. The zero value evaluates to nothing.
type Program = admissioncel.CompilationResult

// Compiler compiles the expressions of one webhook configuration or policy.
type Compiler struct {
	scope        Scope
	environments *environments
	// variables is nil unless the scope has some.
	variables *admissioncel.CompositedCompiler
	// Compiled lists each expression so far.
	Compiled []Located
}

// Located is a program with the field that it came from.
type Located struct {
	Program
	Path *field.Path
}

// NewCompiler returns a compiler. It is not safe for concurrent use, but for [Compiler.Context].
func NewCompiler(scope Scope) *Compiler {
	return &Compiler{scope: scope, environments: scope.environments()}
}

// Compile compiles the expression of a field.
func (c *Compiler) Compile(use Use, text string, path *field.Path) Program {
	program := c.compile(source{use: use, text: text})
	c.Compiled = append(c.Compiled, Located{program, path})
	return program
}

// Conditions compiles the matchConditions below a field.
func (c *Compiler) Conditions(conditions []registrationv1.MatchCondition, parent *field.Path) (programs []Program) {
	for i, condition := range conditions {
		path := parent.Child("matchConditions").Index(i).Child("expression")
		programs = append(programs, c.Compile(Condition, condition.Expression, path))
	}
	return programs
}

// Declare compiles one of a policy's variables. Only the expressions that are compiled after it can see it.
func (c *Compiler) Declare(name, text string, path *field.Path) {
	if c.variables == nil {
		c.variables = must(admissioncel.NewCompositedCompilerForTypeChecking(c.environments.set))
		c.variables.Compiler = compileFunc(c.compile)
		c.environments = c.scope.extend(c.environments.set, must(c.variables.Env(c.scope.mode())))
	}
	declared := source{use: variable, name: name, text: text}
	program := c.variables.CompileAndStoreVariable(declared, admissioncel.OptionalVariableDeclarations{}, c.scope.mode())
	c.Compiled = append(c.Compiled, Located{program, path})
}

// Context returns the context for one evaluation, in which each variable is worked out at most once.
func (c *Compiler) Context(ctx context.Context) context.Context {
	if c.variables == nil {
		return ctx
	}
	return c.variables.CreateContext(ctx)
}

func (c *Compiler) compile(s source) Program {
	invalid := func(format string, args ...any) Program {
		err := &apiservercel.Error{Type: apiservercel.ErrorTypeInvalid, Detail: fmt.Sprintf(format, args...)}
		return Program{ExpressionAccessor: s, Error: err}
	}
	env := c.environments.of(s.use)
	ast, issues := env.Compile(s.text)
	switch isTypeCheck := c.scope.ObjectType != nil; {
	case issues != nil && isTypeCheck:
		return invalid("%s", issues)
	case issues != nil:
		return invalid("compilation failed: %s", issues)
	case isTypeCheck:
		return Program{ExpressionAccessor: s, OutputType: ast.OutputType()}
	}

	wanted, got := s.ReturnTypes(), ast.OutputType()
	if len(wanted) == 1 && !got.IsExactType(wanted[0]) {
		return invalid("must evaluate to %v but got %v", wanted[0], got)
	}
	if len(wanted) > 1 && !slices.ContainsFunc(wanted, got.IsExactType) {
		return invalid("must evaluate to one of %v but got %v", wanted, got)
	}
	options := []cel.ProgramOption{cel.InterruptCheckFrequency(celconfig.CheckFrequency)}
	if c.scope.FreeLibraries {
		options = append(options, cel.CostTracking(nil))
	}
	program, err := env.Program(ast, options...)
	if err != nil {
		return invalid("program instantiation failed: %v", err)
	}
	return Program{ExpressionAccessor: s, Program: program, OutputType: got}
}

// compileFunc is how the library calls back to have a variable compiled.
type compileFunc func(source) Program

func (f compileFunc) CompileCELExpression(
	accessor admissioncel.ExpressionAccessor, _ admissioncel.OptionalVariableDeclarations, _ environment.Type,
) Program {
	return f(accessor.(source))
}
