package rbac

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.uber.org/zap"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/authorizer"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

const aggregationManager = "clusterrole-aggregation-controller"

// keepAggregated gives each ClusterRole that has an aggregation rule the rules of those that it selects, until ctx ends.
func keepAggregated(ctx context.Context, cluster kind.Cluster) {
	for ctx.Err() == nil {
		_, changes := cluster.Store().Follow(storage.Range{Resource: authorizer.StoredClusterRoles})
		var retry <-chan time.Time
		if err := aggregateAll(ctx, cluster); err != nil && ctx.Err() == nil {
			cluster.Settings().Log.Warn("cannot aggregate a ClusterRole", zap.Error(err))
			retry = time.After(time.Second)
		}
		select {
		case <-changes.Ready():
		case <-retry:
		case <-ctx.Done():
		}
		changes.Close()
	}
}

func aggregateAll(ctx context.Context, cluster kind.Cluster) (failures error) {
	all := kind.List[rbacv1.ClusterRole](cluster, authorizer.StoredClusterRoles, "")
	for _, role := range all {
		if !aggregates(role) || isUpToDate(role, gather(role, all)) {
			continue
		}
		_, err := cluster.Update(ctx, kind.Target{
			Resource: rbacv1.SchemeGroupVersion.WithResource("clusterroles"), Name: role.Name, Manager: aggregationManager,
		}, kind.Typed(func(_ *kind.Write, current, _ *rbacv1.ClusterRole) error {
			if !aggregates(current) {
				return kind.ErrUnchanged
			}
			current.Rules = gather(current, all)
			return nil
		}))
		if !apierrors.IsNotFound(err) {
			failures = errors.Join(failures, err)
		}
	}
	return failures
}

// isUpToDate is also true of rules that a user wrote, while nothing is selected: a cluster's controller applies
// the selected rules, and applying none removes only its own.
func isUpToDate(role *rbacv1.ClusterRole, selected []rbacv1.PolicyRule) bool {
	isOurs := func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == aggregationManager }
	return slices.EqualFunc(role.Rules, selected, isSameRule) ||
		len(selected) == 0 && len(role.ManagedFields) > 0 && !slices.ContainsFunc(role.ManagedFields, isOurs)
}

func aggregates(role *rbacv1.ClusterRole) bool {
	return role.AggregationRule != nil && len(role.AggregationRule.ClusterRoleSelectors) > 0
}

// gather returns copies of the rules that a role selects. It looks through other aggregated roles to their
// sources, so that one pass settles a chain, and a cycle cannot keep a withdrawn rule alive.
func gather(into *rbacv1.ClusterRole, all []*rbacv1.ClusterRole) (rules []rbacv1.PolicyRule) {
	seen := map[string]bool{}
	var visit func(role *rbacv1.ClusterRole)
	visit = func(role *rbacv1.ClusterRole) {
		seen[role.Name] = true
		if !aggregates(role) {
			for _, rule := range role.Rules {
				if !slices.ContainsFunc(rules, func(known rbacv1.PolicyRule) bool { return isSameRule(known, rule) }) {
					rules = append(rules, *rule.DeepCopy())
				}
			}
			return
		}
		for _, written := range role.AggregationRule.ClusterRoleSelectors {
			selector, err := metav1.LabelSelectorAsSelector(&written)
			for _, source := range all {
				if err == nil && !seen[source.Name] && selector.Matches(labels.Set(source.Labels)) {
					visit(source)
				}
			}
		}
	}
	visit(into)
	return rules
}

func isSameRule(a, b rbacv1.PolicyRule) bool {
	return slices.Equal(a.Resources, b.Resources) && slices.Equal(a.Verbs, b.Verbs) && slices.Equal(a.APIGroups, b.APIGroups) &&
		slices.Equal(a.ResourceNames, b.ResourceNames) && slices.Equal(a.NonResourceURLs, b.NonResourceURLs)
}
