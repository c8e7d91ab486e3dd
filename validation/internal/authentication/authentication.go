// Package authentication validates the kinds of authentication.k8s.io.
package authentication

import (
	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

// Rules returns the rules of the API group's kinds.
func Rules() []rule.Set {
	return []rule.Set{rule.For[*authenticationv1.TokenRequest]{Object: validateTokenRequest}}
}

func validateTokenRequest(request *authenticationv1.TokenRequest) field.ErrorList {
	path := field.NewPath("spec", "expirationSeconds")
	switch seconds := request.Spec.ExpirationSeconds; {
	case seconds != nil && *seconds < 600:
		return field.ErrorList{field.Invalid(path, *seconds, "may not specify a duration less than 10 minutes")}
	case seconds != nil && *seconds > 1<<32:
		return field.ErrorList{field.Invalid(path, *seconds, "may not specify a duration larger than 2^32 seconds")}
	default:
		return nil
	}
}
