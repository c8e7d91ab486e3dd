package expression

import (
	"slices"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apiserver/pkg/cel/environment"
)

// Kubernetes does not pin the version of CEL's optional library, which grew with the cel-go of 1.33.
const optionalListsMinor = 33

// libraries maps a minor version to its immutable *environment.EnvSet.
var libraries sync.Map

// Libraries returns what a release lets new expressions use: the libraries of the release before it, so that a
// cluster can be rolled back.
func Libraries(minor int) *environment.EnvSet {
	set := environment.MustBaseEnvSet(version.MajorMinor(1, uint(minor-1)))
	if minor >= optionalListsMinor {
		return set
	}
	known, found := libraries.Load(minor)
	if !found {
		known, _ = libraries.LoadOrStore(minor, must(set.Extend(environment.VersionedOptions{
			IntroducedVersion: version.MajorMinor(1, 0),
			EnvOptions: []cel.EnvOption{cel.ASTValidators(undeclared{"first", "last", "optional.unwrap",
				"unwrapOpt"})},
		})))
	}
	return known.(*environment.EnvSet)
}

// undeclared refuses the functions of these names.
type undeclared []string

func (undeclared) Name() string { return "undeclared" }

func (u undeclared) Validate(_ *cel.Env, _ cel.ValidatorConfig, checked *ast.AST, issues *cel.Issues) {
	for _, call := range ast.MatchDescendants(ast.NavigateAST(checked), ast.KindMatcher(ast.CallKind)) {
		if name := call.AsCall().FunctionName(); slices.Contains(u, name) {
			issues.ReportErrorAtID(call.ID(), "undeclared reference to '%s'", name)
		}
	}
}
