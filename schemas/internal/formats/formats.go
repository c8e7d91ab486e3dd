// Package formats owns the named formats that constraint files may use. To add
// one, add a line to All.
package formats

import (
	"context"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/operation"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/api/validate"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Check returns what is wrong with a JSON value, if anything.
type Check func(value any) []string

// All holds the formats by name. Callers must not change it.
var All = sync.OnceValue(func() map[string]Check {
	return map[string]Check{
		"dns-label":             text(validation.IsDNS1123Label),
		"dns-subdomain":         text(validation.IsDNS1123Subdomain),
		"dns-1035-label":        text(validation.IsDNS1035Label),
		"qualified-name":        text(content.IsLabelKey),
		"prefixed-name":         text(content.IsPrefixedLabelKey),
		"label-value":           text(content.IsLabelValue),
		"port-name":             text(validation.IsValidPortName),
		"port":                  port,
		"ip":                    atPath(legacy(validation.IsValidIPForLegacyField)),
		"cidr":                  atPath(legacy(validation.IsValidCIDRForLegacyField)),
		"strict-ip":             atPath(validation.IsValidIP),
		"strict-cidr":           atPath(validation.IsValidCIDR),
		"fully-qualified-name":  atPath(validation.IsFullyQualifiedName),
		"domain-prefixed-path":  atPath(validation.IsDomainPrefixedPath),
		"config-key":            text(validation.IsConfigMapKey),
		"env-name":              text(validation.IsRelaxedEnvVarName),
		"path-segment":          text(content.IsPathSegmentName),
		"relative-path":         text(relativePath),
		"no-backsteps":          text(noBacksteps),
		"non-negative-quantity": quantity(0, "must be greater than or equal to 0"),
		"positive-quantity":     quantity(1, "must be greater than zero"),

		// The formats that +k8s:format markers name.
		"k8s-short-name":                    marked(validate.ShortName[string]),
		"k8s-long-name":                     marked(validate.LongName[string]),
		"k8s-long-name-caseless":            text(content.IsDNS1123SubdomainCaseless), //nolint:staticcheck // CSI and DRA driver names ignore case.
		"k8s-label-key":                     text(content.IsLabelKey),
		"k8s-prefixed-label-key":            text(content.IsPrefixedLabelKey),
		"k8s-uuid":                          marked(validate.UUID[string]),
		"k8s-resource-pool-name":            marked(validate.ResourcePoolName[string]),
		"k8s-extended-resource-name":        marked(validate.ExtendedResourceName[string]),
		"k8s-resource-fully-qualified-name": marked(validate.ResourceFullyQualifiedName[string]),
	}
})

// text makes a check of strings. Like JSON Schema's own formats, it passes other values.
func text(check func(string) []string) Check {
	return func(value any) []string {
		if s, ok := value.(string); ok {
			return check(s)
		}
		return nil
	}
}

type pathCheck func(*field.Path, string) field.ErrorList

func atPath(check pathCheck) Check {
	return text(func(s string) (problems []string) {
		for _, err := range check(nil, s) {
			problems = append(problems, err.Detail)
		}
		return problems
	})
}

// legacy accepts the irregular addresses, such as 010.0.0.1, that older fields take.
func legacy(check func(*field.Path, string, bool, []string) field.ErrorList) pathCheck {
	return func(path *field.Path, s string) field.ErrorList { return check(path, s, false, nil) }
}

func marked(check func(context.Context, operation.Operation, *field.Path, *string, *string) field.ErrorList) Check {
	return atPath(func(path *field.Path, s string) field.ErrorList {
		return check(context.Background(), operation.Operation{}, path, &s, nil)
	})
}

func port(value any) []string {
	if number, ok := value.(int64); ok {
		return validation.IsValidPortNum(int(number))
	}
	return text(validation.IsValidPortName)(value)
}

func relativePath(path string) []string {
	if strings.HasPrefix(path, "/") {
		return append([]string{"must be a relative path"}, noBacksteps(path)...)
	}
	return noBacksteps(path)
}

func noBacksteps(path string) []string {
	if slices.Contains(strings.Split(path, "/"), "..") {
		return []string{"must not contain '..'"}
	}
	return nil
}

func quantity(leastSign int, problem string) Check {
	return text(func(s string) []string {
		amount, err := resource.ParseQuantity(s)
		if err != nil {
			return []string{err.Error()}
		}
		if amount.Sign() < leastSign {
			return []string{problem}
		}
		return nil
	})
}
