package housekeeping

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/registry"
)

type namespaceController struct {
	registry   *registry.Registry
	census     *census
	namespaces *loop.Cache[*corev1.Namespace]
	queue      *loop.Queue[loop.Key]
}

// Namespaces empties each namespace that is being deleted, and then lets it go.
func Namespaces(mgr *loop.Manager) {
	c := &namespaceController{registry: mgr.Registry, census: censusOf(mgr), namespaces: loop.Watch[*corev1.Namespace](mgr)}
	c.queue = loop.NewQueue(mgr, "namespace", c.step)
	c.namespaces.Notify(c.queue)
	// Each is also filed under "", for a change that could be in any namespace.
	terminating := c.namespaces.Index("terminating", func(namespace *corev1.Namespace) []string {
		if namespace.DeletionTimestamp == nil {
			return nil
		}
		return []string{"", namespace.Name}
	})
	c.census.onChange(func(resource registry.Resource, name string) {
		if resource.Namespaced {
			for _, namespace := range terminating.List(name) {
				c.queue.Add(loop.KeyOf(namespace))
			}
		}
	})
}

// remains is what a sweep of a namespace left.
type remains struct {
	objects, finalizers map[string]int
	failures            []error
}

func (c *namespaceController) step(ctx context.Context, key loop.Key) error {
	namespace := c.namespaces.Get(key)
	if namespace == nil || namespace.DeletionTimestamp == nil || !slices.Contains(namespace.Spec.Finalizers, corev1.FinalizerKubernetes) {
		return nil
	}
	all, err := c.census.current(ctx)
	if err != nil {
		return err
	}
	left := remains{objects: map[string]int{}, finalizers: map[string]int{}}
	// Pods go first, so that none outlives the policies and secrets that guard it.
	pods := c.sweep(ctx, all["pods"].resource, key.Name, &left)
	c.queue.Throttle(key, pods)
	if len(left.objects) == 0 && len(left.failures) == 0 {
		for _, stored := range slices.Sorted(maps.Keys(all)) {
			c.sweep(ctx, all[stored].resource, key.Name, &left)
		}
	}

	next := namespace.DeepCopy()
	left.describe(&next.Status)
	if !equality.Semantic.DeepEqual(next.Status, namespace.Status) {
		return errors.Join(append(left.failures, c.namespaces.UpdateStatus(ctx, next))...)
	}
	if len(left.objects) > 0 || len(left.failures) > 0 {
		return errors.Join(left.failures...)
	}
	next.Spec.Finalizers = apiutil.Without(next.Spec.Finalizers, corev1.FinalizerKubernetes)
	return c.namespaces.UpdateSubresource(ctx, next, "finalize")
}

// sweep deletes a resource's objects in a namespace, notes what stays, and returns the number of those.
func (c *namespaceController) sweep(ctx context.Context, resource registry.Resource, namespace string, left *remains) int {
	if !resource.Namespaced || c.registry.Store().Count(resource.Stored, namespace) == 0 {
		return 0
	}
	request := loop.RequestFor(resource, loop.Key{Namespace: namespace})
	list, err := c.registry.List(ctx, request, metav1.ListOptions{})
	if err == nil {
		if err := loop.Each(list.Items, func(object registry.Object) error { return c.delete(ctx, request, object) }); err != nil {
			left.failures = append(left.failures, err)
		}
		list, err = c.registry.List(ctx, request, metav1.ListOptions{})
	}
	if err != nil {
		left.failures = append(left.failures, err)
		return 0
	}
	for _, object := range list.Items {
		left.objects[resource.Name+"."+resource.GroupVersion.Group]++
		for _, finalizer := range lifecycleOf(object).finalizers {
			left.finalizers[finalizer]++
		}
	}
	return len(list.Items)
}

func (c *namespaceController) delete(ctx context.Context, request registry.Request, object registry.Object) error {
	if l := lifecycleOf(object); l.deleting && !l.awaitsCollector() {
		return nil
	}
	request.Name = object.Name()
	_, err := c.registry.Delete(ctx, request, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})
	return utilerrors.FilterOut(err, apierrors.IsNotFound)
}

// describe sets the five conditions of a namespace that is being emptied.
func (r remains) describe(status *corev1.NamespaceStatus) {
	var failures []string
	for _, err := range r.failures {
		failures = append(failures, err.Error())
	}
	for _, c := range []struct {
		kind                    corev1.NamespaceConditionType
		wellReason, wellMessage string
		reason, lead            string
		errs                    []string
	}{
		{kind: corev1.NamespaceDeletionDiscoveryFailure, wellReason: "ResourcesDiscovered", wellMessage: "All resources successfully discovered"},
		{kind: corev1.NamespaceDeletionGVParsingFailure, wellReason: "ParsedGroupVersions", wellMessage: "All legacy kube types successfully parsed"},
		{
			corev1.NamespaceDeletionContentFailure, "ContentDeleted", "All content successfully deleted, may be waiting on finalization",
			"ContentDeletionFailed", fmt.Sprintf("Failed to delete all resource types, %d remaining: ", len(failures)), failures,
		},
		{
			corev1.NamespaceContentRemaining, "ContentRemoved", "All content successfully removed",
			"SomeResourcesRemain", "Some resources are remaining: ", counts("%s has %d resource instances", r.objects),
		},
		{
			corev1.NamespaceFinalizersRemaining, "ContentHasNoFinalizers", "All content-preserving finalizers finished",
			"SomeFinalizersRemain", "Some content in the namespace has finalizers remaining: ", counts("%s in %d resource instances", r.finalizers),
		},
	} {
		condition := apiutil.FindOrAdd(&status.Conditions, func(old corev1.NamespaceCondition) bool { return old.Type == c.kind })
		was := condition.Status
		condition.Type = c.kind
		condition.Status, condition.Reason, condition.Message = corev1.ConditionFalse, c.wellReason, c.wellMessage
		if len(c.errs) > 0 {
			condition.Status, condition.Reason, condition.Message = corev1.ConditionTrue, c.reason, c.lead+strings.Join(c.errs, ", ")
		}
		if condition.Status != was {
			condition.LastTransitionTime = metav1.Now()
		}
	}
}

func counts(format string, numbers map[string]int) (lines []string) {
	for _, name := range slices.Sorted(maps.Keys(numbers)) {
		lines = append(lines, fmt.Sprintf(format, name, numbers[name]))
	}
	return lines
}
