package admission

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/quota"
)

const storedQuotas = "resourcequotas"

// resourceQuota refuses a write that would exceed a quota's status, and adds to that status otherwise.
// As in Kubernetes, usage falls only when a controller works it out again.
func resourceQuota() kind.Plugin {
	return kind.Plugin{Name: "ResourceQuota", Validate: func(w *kind.Write) error {
		if !w.Kind.Namespaced || !canRaiseUsage(w) {
			return nil
		}
		if err := lockIfLimited(w); err != nil {
			return err
		}
		var charged []*corev1.ResourceQuota
		for _, stored := range kind.List[corev1.ResourceQuota](w.Cluster, storedQuotas, w.Namespace) {
			changed := stored.DeepCopy()
			cost, err := charge(w, changed)
			if err != nil {
				return err
			}
			if len(cost) > 0 {
				charged = append(charged, changed)
			}
		}
		if len(charged) == 0 || w.DryRun {
			return nil
		}
		// The write's own transaction can hold only one quota, which may be the object itself.
		if w.Kind.Stored() != storedQuotas {
			if err := w.StageObject(storedQuotas, charged[0]); err != nil {
				return err
			}
			charged = charged[1:]
		}
		for _, q := range charged {
			if err := chargeAhead(w, q.Name); err != nil {
				return err
			}
		}
		return nil
	}}
}

// lockIfLimited holds the namespace's lock for the rest of the attempt, if a quota limits the written resource.
func lockIfLimited(w *kind.Write) error {
	limits := func(q *corev1.ResourceQuota) bool {
		return len(quota.MeterFor(w.Kind.Stored()).Limited(q.Status.Hard)) > 0
	}
	if w.DryRun || !slices.ContainsFunc(kind.List[corev1.ResourceQuota](w.Cluster, storedQuotas, w.Namespace), limits) {
		return nil
	}
	unlock, err := quota.Lock(w.Context, w.Cluster, w.Namespace)
	if err != nil {
		return apierrors.NewTimeoutError("the request ended before its quota was checked", 0)
	}
	w.Done = append(w.Done, unlock)
	return nil
}

func canRaiseUsage(w *kind.Write) bool {
	if w.Operation != kind.Update {
		return w.Operation == kind.Create && w.Subresource == "" && w.Kind.Action == nil
	}
	switch w.Kind.Stored() {
	case "services":
		return w.Subresource == ""
	case "persistentvolumeclaims":
		return true
	case "pods":
		// A first deadline moves a pod into another scope.
		pod, isPod := w.Object.(*corev1.Pod)
		return w.Subresource == "resize" ||
			isPod && pod.Spec.ActiveDeadlineSeconds != nil && w.Old.(*corev1.Pod).Spec.ActiveDeadlineSeconds == nil
	}
	return false
}

// charge adds what a write costs to the quota's status, and returns that cost.
func charge(w *kind.Write, q *corev1.ResourceQuota) (corev1.ResourceList, error) {
	meter := quota.MeterFor(w.Kind.Stored())
	names := meter.Limited(q.Status.Hard)
	if len(names) == 0 || !quota.InScope(q, w.Object) {
		return nil, nil
	}
	if err := checkChargeable(w.Object, q, names); err != nil {
		return nil, w.Forbidden(err)
	}
	cost := meter.Cost(w.Object, names)
	if w.Old != nil && quota.InScope(q, w.Old) {
		quota.Subtract(cost, meter.Cost(w.Old, names))
	}
	maps.DeleteFunc(cost, func(_ corev1.ResourceName, amount resource.Quantity) bool { return amount.Sign() <= 0 })

	before := q.Status.Used.DeepCopy()
	quota.Add(q.Status.Used, cost)
	exceeded := slices.DeleteFunc(names, func(name corev1.ResourceName) bool {
		_, isCharged := cost[name]
		return !isCharged || q.Status.Used.Name(name, "").Cmp(q.Status.Hard[name]) <= 0
	})
	if len(exceeded) > 0 {
		return nil, w.Forbidden(fmt.Errorf("exceeded quota: %s, requested: %s, used: %s, limited: %s",
			q.Name, showAmounts(cost, exceeded), showAmounts(before, exceeded), showAmounts(q.Status.Hard, exceeded)))
	}
	return cost, nil
}

// checkChargeable refuses to guess, both what a pod uses and what is in use already.
func checkChargeable(object kind.Object, q *corev1.ResourceQuota, names []corev1.ResourceName) error {
	var unstated, limited []string
	isUnknown := false
	for _, name := range names {
		if pod, ok := object.(*corev1.Pod); ok {
			if containers := quota.Unstated(pod, name); len(containers) > 0 {
				unstated = append(unstated, fmt.Sprintf("%s for: %s", name, strings.Join(containers, ",")))
			}
		}
		_, isKnown := q.Status.Used[name]
		limited, isUnknown = append(limited, string(name)), isUnknown || !isKnown
	}
	switch {
	case len(unstated) > 0:
		return fmt.Errorf("failed quota: %s: must specify %s", q.Name, strings.Join(unstated, "; "))
	case isUnknown:
		return fmt.Errorf("status unknown for quota: %s, resources: %s", q.Name, strings.Join(limited, ","))
	}
	return nil
}

// chargeAhead charges a quota in a write of its own, and refunds it if the attempt is not committed.
func chargeAhead(w *kind.Write, name string) error {
	amend := func(ctx context.Context, edit func(*corev1.ResourceQuota) error) error {
		target := kind.Target{Resource: corev1.SchemeGroupVersion.WithResource(storedQuotas), Namespace: w.Namespace, Name: name}
		_, err := w.Cluster.Amend(ctx, target, kind.Typed(func(_ *kind.Write, q, _ *corev1.ResourceQuota) error { return edit(q) }))
		return err
	}
	var cost corev1.ResourceList
	err := amend(w.Context, func(q *corev1.ResourceQuota) (err error) {
		cost, err = charge(w, q)
		return err
	})
	if apierrors.IsNotFound(err) {
		return nil
	}
	if err != nil {
		return err
	}
	w.Undo = append(w.Undo, func() {
		err := amend(context.WithoutCancel(w.Context), func(q *corev1.ResourceQuota) error {
			quota.Subtract(q.Status.Used, cost)
			return nil
		})
		if err != nil && !apierrors.IsNotFound(err) {
			w.Cluster.Settings().Log.Warn("cannot refund a quota", zap.String("namespace", w.Namespace), zap.String("name", name), zap.Error(err))
		}
	})
	return nil
}

func showAmounts(amounts corev1.ResourceList, names []corev1.ResourceName) string {
	shown := make([]string, len(names))
	for i, name := range names {
		shown[i] = fmt.Sprintf("%s=%s", name, amounts.Name(name, resource.DecimalSI))
	}
	return strings.Join(shown, ",")
}
