package check

import (
	"encoding/json"
	"slices"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
)

// typeCheckPolicies gives the warnings that a cluster would put in the status of the checked policies.
func (r *rehearsal) typeCheckPolicies() error {
	for _, e := range r.ofKind(policyGroup, "ValidatingAdmissionPolicy") {
		if e.with || r.applied[e.key()] != e {
			continue
		}
		var policy registrationv1.ValidatingAdmissionPolicy // all versions have the same fields
		if err := json.Unmarshal(e.stored.AppendJSON(nil), &policy); err != nil {
			return err
		}
		for _, warning := range r.cluster.Registry.TypeCheck(&policy) {
			quotesSource := func(line string) bool { return line == "" || strings.HasPrefix(line, " | ") }
			lines := slices.DeleteFunc(strings.Split(warning.Warning, "\n"), quotesSource)
			r.warn(e, warning.FieldRef, warning.FieldRef+": "+strings.Join(lines, "; "))
		}
	}
	return nil
}
