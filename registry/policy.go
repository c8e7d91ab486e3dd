package registry

import (
	registrationv1 "k8s.io/api/admissionregistration/v1"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/admissionpolicy"
)

// TypeCheck returns where a valid policy's expressions do not fit the schemas of the kinds that it names.
func (r *Registry) TypeCheck(policy *registrationv1.ValidatingAdmissionPolicy) []registrationv1.ExpressionWarning {
	return admissionpolicy.TypeCheck(r.engine.Cluster(), policy)
}
