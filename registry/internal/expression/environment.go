package expression

import (
	"sync"

	"github.com/google/cel-go/cel"
	"k8s.io/apimachinery/pkg/util/version"
	admissioncel "k8s.io/apiserver/pkg/admission/plugin/cel"
	apiservercel "k8s.io/apiserver/pkg/cel"
	"k8s.io/apiserver/pkg/cel/common"
	"k8s.io/apiserver/pkg/cel/environment"
	"k8s.io/apiserver/pkg/cel/library"
	"k8s.io/apiserver/pkg/cel/mutation"
)

// Scope is what the expressions of one object can use. The zero value is for stored expressions without parameters.
type Scope struct {
	// Minor is the release's minor version, and is set only for new expressions. They get the libraries of the release
	// before it, so that a cluster can be rolled back. Stored expressions get all.
	Minor  int
	Params bool
	// FreeLibraries leaves the functions that Kubernetes adds to CEL out of the cost, as releases before 1.32 do.
	FreeLibraries bool
	// ObjectType is set to check expressions against a kind's schema, and then nothing is made that could run.
	// ParamsType may be set with it.
	ObjectType, ParamsType *apiservercel.DeclType
}

func (s Scope) mode() environment.Type {
	if s.Minor == 0 {
		return environment.StoredExpressions
	}
	return environment.NewExpressions
}

// environments has a CEL environment for each use.
type environments struct {
	set                            *environment.EnvSet
	plain                          *cel.Env
	withAuthorizer, withPatchTypes func() *cel.Env
}

func (s Scope) extend(set *environment.EnvSet, plain *cel.Env) *environments {
	e := &environments{set: set, plain: plain}
	e.withAuthorizer = sync.OnceValue(func() *cel.Env {
		variables := []cel.EnvOption{cel.Variable(admissioncel.AuthorizerVarName, library.AuthorizerType)}
		if s.ObjectType == nil { // the type check of Kubernetes does not know this one, and warns of it
			variables = append(variables, cel.Variable(admissioncel.RequestResourceAuthorizerVarName, library.ResourceCheckType))
		}
		return must(plain.Extend(variables...))
	})
	e.withPatchTypes = sync.OnceValue(func() *cel.Env {
		return must(e.withAuthorizer().Extend(common.ResolverEnvOption(&mutation.DynamicTypeResolver{}), library.JSONPatch()))
	})
	return e
}

func (e *environments) of(use Use) *cel.Env {
	switch use {
	case Message:
		return e.plain
	case JSONPatch, ApplyConfiguration:
		return e.withPatchTypes()
	default:
		return e.withAuthorizer()
	}
}

// shared maps each Scope without types to its environments, which are immutable.
var shared sync.Map

func (s Scope) environments() *environments {
	if s.ObjectType != nil {
		return s.newEnvironments()
	}
	known, found := shared.Load(s)
	if !found {
		known, _ = shared.LoadOrStore(s, s.newEnvironments())
	}
	return known.(*environments)
}

func (s Scope) newEnvironments() *environments {
	options := environment.VersionedOptions{IntroducedVersion: version.MajorMinor(1, 0)}
	declare := func(name string, declared *apiservercel.DeclType) {
		celType := cel.DynType
		if declared != nil {
			celType = declared.CelType()
			options.DeclTypes = append(options.DeclTypes, declared)
		}
		options.EnvOptions = append(options.EnvOptions, cel.Variable(name, celType))
	}
	declare(admissioncel.ObjectVarName, s.ObjectType)
	declare(admissioncel.OldObjectVarName, s.ObjectType)
	declare(admissioncel.RequestVarName, admissioncel.BuildRequestType())
	declare(admissioncel.NamespaceVarName, admissioncel.BuildNamespaceType())
	if s.Params {
		declare(admissioncel.ParamsVarName, s.ParamsType)
	}

	libraries := environment.MustBaseEnvSet(environment.DefaultCompatibilityVersion())
	if s.Minor != 0 {
		libraries = Libraries(s.Minor)
	}
	set := must(libraries.Extend(options))
	return s.extend(set, must(set.Env(s.mode())))
}

// must is for making environments, which fails only if the declarations above contradict each other.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
