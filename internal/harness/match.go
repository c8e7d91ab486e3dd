package harness

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/mini-apiserver/mini-apiserver/internal/sysutil"
	"github.com/mini-apiserver/mini-apiserver/registry"
)

// anyWrite is the verb by which a [Match] picks all verbs that write.
const anyWrite = "write"

// Match picks requests or changes. A field that is empty matches anything.
type Match struct {
	// Verb is get, list, watch, create, update, patch, delete or deletecollection; or write, for the last five.
	Verb string `json:"verb,omitempty"`
	// Resource is a plural with an optional group and subresource: "pods", "pods/status", "deployments.apps/scale".
	// Without a subresource it matches none.
	Resource  string `json:"resource,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
	User      string `json:"user,omitempty"`
}

func isWrite(verb string) bool {
	return slices.Contains([]string{"create", "update", "patch", "delete", "deletecollection"}, verb)
}

// Validate refuses a Match that is misspelled, since it would silently pick nothing.
func (h *Harness) Validate(m Match) error {
	if err := m.validate(); err != nil || m.Resource == "" || h.Resources == nil || h.wasRequested(m.Resource) {
		return err
	}
	return validateResource(m.Resource, h.Resources())
}

// validateResource accepts a resource that is served, or whose CRD may yet come: one with a group and a new name.
func validateResource(resource string, served []registry.Resource) error {
	group, rest := splitGroup(resource)
	plural := withoutSubresource(rest)
	isNew := strings.Contains(group, ".")
	var similar []string
	for _, r := range served {
		name, subresource, _ := strings.Cut(r.Name, "/")
		full := joinPath(r.GroupVersion.WithResource(name).GroupResource().String(), subresource)
		if resource == full || resource == r.Name {
			return nil
		}
		aliases := append([]string{name, r.SingularName}, r.ShortNames...)
		if subresource == "" && slices.Contains(aliases, plural) && !slices.Contains(similar, full) {
			similar = append(similar, full)
			isNew = isNew && group != r.GroupVersion.Group
		}
	}
	switch {
	case isNew:
		return nil
	case len(similar) > 0:
		return fmt.Errorf("the resource %q is not served; the closest is %s", resource, strings.Join(similar, " or "))
	default:
		return fmt.Errorf("the resource %q is not served; if its CRD comes later, add the group: %s.GROUP", resource, plural)
	}
}

func (m Match) validate() error {
	if !isWrite(m.Verb) && !slices.Contains([]string{"", "get", "list", "watch", anyWrite}, m.Verb) {
		return fmt.Errorf("there is no verb %q; choose get, list, watch, create, update, patch, delete, deletecollection or write", m.Verb)
	}
	if m.Resource != strings.ToLower(m.Resource) {
		return fmt.Errorf("the resource %q is not a plural in lower case, such as pods", m.Resource)
	}
	return nil
}

func (m Match) matches(e *Entry) bool {
	allows := func(want, have string) bool { return want == "" || want == have }
	_, withoutGroup := splitGroup(e.Resource)
	return (allows(m.Verb, e.Verb) || m.Verb == anyWrite && isWrite(e.Verb)) &&
		(allows(m.Resource, e.Resource) || m.Resource == withoutGroup) &&
		allows(m.Namespace, e.Namespace) && allows(m.Name, e.Name) && allows(m.User, e.User)
}

// matchesRequest leaves out the requests of the built-in controllers, unless the match names them.
func (m Match) matchesRequest(e *Entry) bool {
	return m.matches(e) && (e.User != BuiltIn || m.User == BuiltIn)
}

// String returns words such as `create on pods named "web" by "alice"`.
func (m Match) String() string {
	text := cmp.Or(m.Verb, "any request") + " on " + sysutil.Printable(cmp.Or(m.Resource, "any resource"))
	for _, part := range [][2]string{{"named", m.Name}, {"in", m.Namespace}, {"by", m.User}} {
		if part[1] != "" {
			text += fmt.Sprintf(" %s %q", part[0], part[1])
		}
	}
	return text
}

// splitGroup takes "deployments.apps/scale" apart into "apps" and "deployments/scale".
func splitGroup(resource string) (group, rest string) {
	qualified, subresource, _ := strings.Cut(resource, "/")
	plural, group, _ := strings.Cut(qualified, ".")
	return group, joinPath(plural, subresource)
}

// joinPath puts a slash between two parts, unless one is empty.
func joinPath(first, second string) string {
	if first == "" || second == "" {
		return first + second
	}
	return first + "/" + second
}
