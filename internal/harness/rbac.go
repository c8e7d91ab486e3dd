package harness

import (
	"cmp"
	"maps"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
)

// permission is a verb on a resource that a request relied on.
type permission struct{ user, namespace, resource, verb string }

func permissionOf(x *request, verb string) permission {
	return permission{x.info.User, x.info.Namespace, x.info.Resource, verb}
}

// Rules returns the least RBAC rules that allow a user's requests, by namespace. Those under "" are for a ClusterRole.
func (r *record) Rules(user string) map[string][]rbacv1.PolicyRule {
	r.mu.Lock()
	defer r.mu.Unlock()
	verbs := map[permission][]string{}
	for n := range r.permissions {
		isHeldEverywhere := n.namespace != "" && r.permissions[permission{user, "", n.resource, n.verb}]
		if n.user == user && !isHeldEverywhere {
			place := permission{namespace: n.namespace, resource: n.resource}
			verbs[place] = append(verbs[place], n.verb)
		}
	}
	rules := map[string][]rbacv1.PolicyRule{}
	for _, place := range slices.SortedFunc(maps.Keys(verbs), func(a, b permission) int { return cmp.Compare(a.resource, b.resource) }) {
		group, resource := splitGroup(place.resource)
		slices.Sort(verbs[place])
		rules[place.namespace] = append(rules[place.namespace],
			rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{resource}, Verbs: verbs[place]})
	}
	return rules
}

// wasRequested reports whether any request was about a resource, which may be served no longer.
func (r *record) wasRequested(resource string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for p := range r.permissions {
		if (Match{Resource: resource}).matches(&Entry{Resource: p.resource}) {
			return true
		}
	}
	return false
}
