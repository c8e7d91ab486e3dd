package rbac

import (
	"maps"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/authorizer"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

const (
	read  = "get list watch"
	write = "create delete deletecollection patch update"

	aggregateTo = rbacv1.GroupName + "/aggregate-to-"
	publicPaths = "/healthz /livez /readyz /version /version/"
)

// on returns a rule for the resources of one API group. Lists are separated by spaces.
func on(group, verbs, resources string, names ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{group}, Verbs: strings.Fields(verbs), Resources: strings.Fields(resources), ResourceNames: names}
}

func onPaths(verbs, paths string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{Verbs: strings.Fields(verbs), NonResourceURLs: strings.Fields(paths)}
}

// defaultRole is a ClusterRole, and the binding of the same name if it is bound to groups.
type defaultRole struct {
	rules []rbacv1.PolicyRule
	// partOf is the role that aggregates this one. A role without rules aggregates its parts.
	partOf  string
	boundTo []string
}

func defaultRoles() map[string]defaultRole {
	type rules = []rbacv1.PolicyRule
	const (
		authentication = "authentication.k8s.io"
		authorization  = "authorization.k8s.io"
		connections    = "pods/attach pods/exec pods/portforward pods/proxy services/proxy"
	)
	return map[string]defaultRole{
		"cluster-admin": {rules: authorizer.Everything(), boundTo: []string{user.SystemPrivilegedGroup}},
		"admin":         {},
		"edit":          {partOf: "admin"},
		"view":          {partOf: "edit"},
		"system:aggregate-to-admin": {partOf: "admin", rules: rules{
			on(authorization, "create", "localsubjectaccessreviews"),
			on(rbacv1.GroupName, read+" "+write, "rolebindings roles"),
		}},
		"system:aggregate-to-edit": {partOf: "edit", rules: rules{
			on("", read+" "+write, "secrets "+connections),
			on("", write, "configmaps events persistentvolumeclaims pods replicationcontrollers replicationcontrollers/scale serviceaccounts services"),
			on("", "create", "pods/eviction serviceaccounts/token"),
			on("", "impersonate", "serviceaccounts"),
			on("apps", write, "daemonsets deployments deployments/rollback deployments/scale replicasets replicasets/scale statefulsets statefulsets/scale"),
			on("autoscaling", write, "horizontalpodautoscalers"),
			on("batch", write, "cronjobs jobs"),
			on("coordination.k8s.io", read+" "+write, "leases"),
			on("networking.k8s.io", write, "ingresses networkpolicies"),
			on("policy", write, "poddisruptionbudgets"),
			on("resource.k8s.io", write, "resourceclaims resourceclaimtemplates"),
		}},
		"system:aggregate-to-view": {partOf: "view", rules: rules{
			on("", read, "bindings configmaps endpoints events limitranges pods/log replicationcontrollers/scale serviceaccounts"+
				withStatus("namespaces persistentvolumeclaims pods replicationcontrollers resourcequotas services")),
			on("apps", read, "controllerrevisions deployments/scale replicasets/scale statefulsets/scale"+
				withStatus("daemonsets deployments replicasets statefulsets")),
			on("autoscaling", read, withStatus("horizontalpodautoscalers")),
			on("batch", read, withStatus("cronjobs jobs")),
			on("discovery.k8s.io", read, "endpointslices"),
			on("networking.k8s.io", read, "networkpolicies"+withStatus("ingresses")),
			on("policy", read, withStatus("poddisruptionbudgets")),
			on("resource.k8s.io", read, "resourceclaimtemplates"+withStatus("resourceclaims")),
		}},
		"system:auth-delegator": {rules: rules{
			on(authentication, "create", "tokenreviews"), on(authorization, "create", "subjectaccessreviews"),
		}},
		"system:basic-user": {boundTo: []string{user.AllAuthenticated}, rules: rules{
			on(authorization, "create", "selfsubjectaccessreviews selfsubjectrulesreviews"), on(authentication, "create", "selfsubjectreviews"),
		}},
		"system:discovery": {boundTo: []string{user.AllAuthenticated}, rules: rules{
			onPaths("get", "/api /api/* /apis /apis/* /openapi /openapi/* "+publicPaths),
		}},
		"system:public-info-viewer": {boundTo: []string{user.AllAuthenticated, user.AllUnauthenticated}, rules: rules{
			onPaths("get", publicPaths),
		}},
		"system:service-account-issuer-discovery": {boundTo: []string{serviceaccount.AllServiceAccountsGroup}, rules: rules{
			onPaths("get", "/.well-known/openid-configuration /.well-known/openid-configuration/ /openid/v1/jwks /openid/v1/jwks/"),
		}},
		"system:monitoring": {boundTo: []string{user.MonitoringGroup}, rules: rules{
			onPaths("get", "/healthz /healthz/* /livez /livez/* /metrics /metrics/slis /readyz /readyz/*"), on("", "get", "nodes/metrics"),
		}},
		"system:kubelet-api-admin": {rules: rules{
			on("", read+" proxy", "nodes"),
			on("", "*", "nodes/configz nodes/healthz nodes/log nodes/metrics nodes/pods nodes/proxy nodes/stats"),
		}},
	}
}

func withStatus(resources string) (all string) {
	for resource := range strings.FieldsSeq(resources) {
		all += " " + resource + " " + resource + "/status"
	}
	return all
}

// defaultObjects returns the roles and bindings that a new cluster has, by storage resource.
func defaultObjects() map[string][]kind.Object {
	objects := map[string][]kind.Object{authorizer.StoredRoles: {&rbacv1.Role{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "extension-apiserver-authentication-reader"},
		Rules:      []rbacv1.PolicyRule{on("", read, "configmaps", "extension-apiserver-authentication")},
	}}}
	defaults := defaultRoles()
	var all []*rbacv1.ClusterRole
	for _, name := range slices.Sorted(maps.Keys(defaults)) {
		d := defaults[name]
		role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: name}, Rules: d.rules}
		if d.partOf != "" {
			role.Labels = map[string]string{aggregateTo + d.partOf: "true"}
		}
		if d.rules == nil {
			role.AggregationRule = &rbacv1.AggregationRule{
				ClusterRoleSelectors: []metav1.LabelSelector{{MatchLabels: map[string]string{aggregateTo + name: "true"}}},
			}
		}
		all = append(all, role)
		if d.boundTo != nil {
			objects[authorizer.StoredClusterRoleBindings] = append(objects[authorizer.StoredClusterRoleBindings], bindingTo(name, d.boundTo))
		}
	}
	for _, role := range all {
		role.Rules = gather(role, all)
		objects[authorizer.StoredClusterRoles] = append(objects[authorizer.StoredClusterRoles], role)
	}
	return objects
}

func bindingTo(role string, groups []string) *rbacv1.ClusterRoleBinding {
	binding := &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: role},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: role},
	}
	for _, group := range groups {
		binding.Subjects = append(binding.Subjects, rbacv1.Subject{APIGroup: rbacv1.GroupName, Kind: rbacv1.GroupKind, Name: group})
	}
	return binding
}
