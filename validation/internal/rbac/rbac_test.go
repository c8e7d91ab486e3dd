package rbac_test

import (
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/mini-apiserver/mini-apiserver/validation/internal/ruletest"
)

func TestRBACRules(t *testing.T) {
	version := rbacv1.SchemeGroupVersion
	ruletest.TemplateOf[rbacv1.Role](t, version, "%s").Creates(ruletest.Cases{
		"metadata: {name: 'system:Any_name'}":            "",
		"metadata: {name: a%b}":                          "metadata.name:Invalid",
		"rules: [{}]":                                    "rules[0].apiGroups:Required rules[0].resources:Required rules[0].verbs:Required",
		"rules: [{verbs: [get], nonResourceURLs: [/x]}]": "rules[0].nonResourceURLs:Invalid",
	})
	ruletest.TemplateOf[rbacv1.ClusterRole](t, version, "%s").Creates(ruletest.Cases{
		"rules: [{verbs: [get], nonResourceURLs: [/x]}]":                     "",
		"rules: [{verbs: [get], nonResourceURLs: [/x], resourceNames: [a]}]": "rules[0].nonResourceURLs:Invalid",
		"aggregationRule: {}": "aggregationRule.clusterRoleSelectors:Required",
	})
	const role = "roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: r}, "
	ruletest.TemplateOf[rbacv1.RoleBinding](t, version, role+"%s").Creates(ruletest.Cases{
		"subjects: [{kind: ServiceAccount, name: s}]":              "",
		"subjects: [{kind: ServiceAccount, name: S, apiGroup: g}]": "subjects[0].apiGroup:NotSupported subjects[0].name:Invalid",
		"subjects: [{kind: User, name: u, apiGroup: g}]":           "subjects[0].apiGroup:NotSupported",
		"subjects: [{}]": "subjects[0].kind:NotSupported subjects[0].name:Required",
	}).Updates("", "", ruletest.Cases{strings.Replace(role, "name: r", "name: s", 1): "roleRef:Invalid"})
	ruletest.TemplateOf[rbacv1.ClusterRoleBinding](t, version, role+"%s").Creates(ruletest.Cases{
		"subjects: [{kind: ServiceAccount, name: s}]": "roleRef.kind:NotSupported subjects[0].namespace:Required",
	})
}
