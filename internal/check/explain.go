package check

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// phrases are the parts of the server's messages that are put in other words, or that name a field.
type phrases struct{ unknownField, unknownFields, policy, wrongType, leadingField, forbidden *regexp.Regexp }

var known = sync.OnceValue(func() phrases {
	return phrases{
		unknownField:  regexp.MustCompile(`^unknown field "(.*)"$`),
		unknownFields: regexp.MustCompile(`unknown field "([^"]+)"`),
		policy:        regexp.MustCompile(`(?s)(?:ValidatingAdmissionPolicy|policy) ['"]([^'"]+)['"](?: with binding '[^']+')? denied request: (.*)`),
		wrongType:     regexp.MustCompile(`cannot unmarshal (\w+).* into Go struct field \w*\.(\S+) of type (\S+)`),
		leadingField:  regexp.MustCompile(`^(?:spec|metadata|data|webhooks|rules)[.\[][^:\s]+`),
		forbidden:     regexp.MustCompile(`(?s)^.*? is (forbidden|invalid): `),
	}
})

// explainWarning records a warning of the server's. kubectl would have had an unknown field refused, but then the
// object's other problems would stay hidden.
func (r *rehearsal) explainWarning(e *entry, text string) {
	if match := known().unknownField.FindStringSubmatch(text); match != nil {
		r.report(e, match[1], "unknown field "+match[1])
	} else if !strings.HasPrefix(text, "mini-apiserver ") { // those are about this server, not about the manifest
		r.warn(e, known().leadingField.FindString(text), text)
	}
}

// explainRefusal records an error of a write: one finding for each field.
func (r *rehearsal) explainRefusal(e *entry, err error) {
	text := err.Error()
	status, _ := errors.AsType[*apierrors.StatusError](err)
	if match := known().policy.FindStringSubmatch(text); match != nil {
		r.refuse(e, "", fmt.Sprintf("denied by the policy %s: %s", match[1], match[2]))
	} else if match := known().wrongType.FindStringSubmatch(text); match != nil {
		r.refuse(e, match[2], fmt.Sprintf("%s: a %s where the type is %s", match[2], match[1], match[3]))
	} else if apierrors.IsInvalid(err) && status.ErrStatus.Details != nil && len(status.ErrStatus.Details.Causes) > 0 {
		for _, cause := range status.ErrStatus.Details.Causes {
			message := cause.Message
			if strings.Contains(message, "some validation rules were not checked") && len(status.ErrStatus.Details.Causes) > 1 {
				continue
			}
			if cause.Field != "" && cause.Field != "<nil>" {
				message = cause.Field + ": " + message
			}
			r.refuse(e, cause.Field, message)
		}
	} else if !apierrors.IsNotFound(err) || !strings.HasPrefix(text, "namespaces ") { // the namespace's own problem is reported
		message := known().forbidden.ReplaceAllString(text, "$1: ")
		r.refuse(e, fieldOfRefusal(e, message), message)
	}
}

// explainDeniedChildren records why a workload's pods, or its other children, are refused.
func (r *rehearsal) explainDeniedChildren(e *entry, children, text string) {
	if slices.Contains(e.denied, children) { // the words may differ, by a pod's name
		return
	}
	e.denied = append(e.denied, children)
	template := strings.TrimSuffix(podSpecPath(e), ".spec")
	if match := known().policy.FindStringSubmatch(text); match != nil {
		r.report(e, "", fmt.Sprintf("its %s are denied by the policy %s: %s", children, match[1], match[2]))
		return
	}
	message := known().forbidden.ReplaceAllString(text, "its "+children+" are $1: ")
	field := fieldOfRefusal(e, message)
	if account := e.podSpecField("serviceAccountName", "serviceAccount"); strings.HasSuffix(field, "serviceAccountName") {
		if r.wasRefused("", "ServiceAccount", e.namespace, account) {
			return
		}
		message = fmt.Sprintf("never starts: ServiceAccount %q not found", account)
	}
	if field == "" && strings.Contains(message, "PodSecurity") {
		field = template
		r.findings = slices.DeleteFunc(r.findings, func(f finding) bool { // the workload's warning says the same
			return f.entry == e && f.warning && strings.HasSuffix(message, strings.TrimPrefix(f.message, "would violate"))
		})
	}
	r.report(e, field, message)
}

// fieldOfRefusal returns the field that admission objects to, where its message tells.
func fieldOfRefusal(e *entry, message string) string {
	for phrase, field := range map[string]string{
		"error looking up service account": "serviceAccountName", "no PriorityClass": "priorityClassName", "RuntimeClass": "runtimeClassName",
	} {
		if strings.Contains(message, phrase) && podSpecPath(e) != "" {
			return podSpecPath(e) + "." + field
		}
	}
	return ""
}
