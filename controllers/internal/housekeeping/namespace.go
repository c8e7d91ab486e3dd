package housekeeping

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/registry"
)

type namespaceController struct {
	registry   *registry.Registry
	informers  *metadataInformers
	namespaces *loop.Cache[*corev1.Namespace]
	queue      *loop.Queue[loop.Key]
}

// Namespaces deletes the content of each terminating namespace, and then removes its finalizer.
func Namespaces(mgr *loop.Manager) {
	c := &namespaceController{registry: mgr.Registry, informers: informersOf(mgr), namespaces: loop.Watch[*corev1.Namespace](mgr)}
	c.queue = loop.NewQueue(mgr, "namespace", c.sync)
	c.namespaces.Notify(c.queue)
	c.informers.onChange = append(c.informers.onChange, func(old, current *metadata) {
		key := loop.Key{Name: cmp.Or(current, old).ref.Key.Namespace}
		if namespace := c.namespaces.Get(key); namespace != nil && namespace.DeletionTimestamp != nil {
			c.queue.Add(key)
		}
	})
}

// remaining is what is left in a namespace: objects by resource and by finalizer, and why some could not be deleted.
type remaining struct {
	objects, finalizers map[string]int
	errs                []error
}

func (c *namespaceController) sync(ctx context.Context, key loop.Key) error {
	namespace := c.namespaces.Get(key)
	if namespace == nil || namespace.DeletionTimestamp == nil || len(namespace.Spec.Finalizers) == 0 {
		return nil
	}
	served, err := c.informers.current(ctx)
	if err != nil {
		return err
	}
	left, total := remaining{objects: map[string]int{}, finalizers: map[string]int{}}, 0
	for _, stored := range slices.SortedFunc(maps.Keys(served.informers), podsFirst) {
		resource := served.informers[stored].resource
		objects, err := c.deleteAll(ctx, served.informers[stored], key.Name)
		if err != nil {
			left.errs = append(left.errs, err)
		}
		total += len(objects)
		// No pod may outlive the policies and Secrets that guard it. As on a cluster, the conditions do not count them.
		if stored == storedPods && c.registry.Profile().Enabled("OrderedNamespaceDeletion") && (len(objects) > 0 || err != nil) {
			break
		}
		for _, object := range objects {
			left.objects[resource.Name+"."+resource.GroupVersion.Group]++
			for _, finalizer := range object.finalizers {
				left.finalizers[finalizer]++
			}
		}
	}
	c.queue.Throttle(key, total/8) // a visit to cached metadata is cheap

	next := namespace.DeepCopy()
	left.setConditions(&next.Status)
	if !equality.Semantic.DeepEqual(next.Status, namespace.Status) {
		return errors.Join(append(left.errs, c.namespaces.UpdateStatus(ctx, next))...)
	}
	if total > 0 || len(left.errs) > 0 || !slices.Contains(next.Spec.Finalizers, corev1.FinalizerKubernetes) {
		return errors.Join(left.errs...)
	}
	next.Spec.Finalizers = apiutil.Without(next.Spec.Finalizers, corev1.FinalizerKubernetes)
	return c.namespaces.UpdateSubresource(ctx, next, "finalize")
}

func podsFirst(a, b string) int {
	switch {
	case a == storedPods:
		return -1
	case b == storedPods:
		return 1
	default:
		return cmp.Compare(a, b)
	}
}

// deleteAll deletes a resource's objects in a namespace, and returns those that remain.
func (c *namespaceController) deleteAll(ctx context.Context, i *informer, namespace string) ([]*metadata, error) {
	if !i.resource.Namespaced || c.registry.Store().Count(i.resource.Stored, namespace) == 0 {
		return nil, nil
	}
	if err := i.reflector.WaitForSync(ctx); err != nil {
		return nil, err
	}
	undeleted := slices.DeleteFunc(c.informers.list(i.resource.Stored, namespace), func(object *metadata) bool {
		return object.terminating && !object.isOrphaning() && !object.isDeletingDependents()
	})
	slices.SortFunc(undeleted, func(a, b *metadata) int { return a.ref.compare(b.ref) })
	err := loop.Each(undeleted, func(object *metadata) error {
		options := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}
		_, err := c.registry.Delete(ctx, loop.RequestFor(ctx, i.resource, object.ref.Key), options)
		return utilerrors.FilterOut(err, isObjectNotFound)
	})
	err = cmp.Or(err, i.reflector.WaitForSync(ctx))
	return c.informers.list(i.resource.Stored, namespace), err
}

// setConditions sets the five conditions of a terminating namespace.
func (r remaining) setConditions(status *corev1.NamespaceStatus) {
	var failures []string
	for _, err := range r.errs {
		failures = append(failures, err.Error())
	}
	for _, c := range []struct {
		conditionType       corev1.NamespaceConditionType
		okReason, okMessage string
		reason, prefix      string
		problems            []string
	}{
		{corev1.NamespaceDeletionDiscoveryFailure, "ResourcesDiscovered", "All resources successfully discovered", "", "", nil},
		{corev1.NamespaceDeletionGVParsingFailure, "ParsedGroupVersions", "All legacy kube types successfully parsed", "", "", nil},
		{
			corev1.NamespaceDeletionContentFailure,
			"ContentDeleted", "All content successfully deleted, may be waiting on finalization",
			"ContentDeletionFailed", fmt.Sprintf("Failed to delete all resource types, %d remaining: ", len(failures)), failures,
		},
		{
			corev1.NamespaceContentRemaining, "ContentRemoved", "All content successfully removed",
			"SomeResourcesRemain", "Some resources are remaining: ", counts("%s has %d resource instances", r.objects),
		},
		{
			corev1.NamespaceFinalizersRemaining, "ContentHasNoFinalizers", "All content-preserving finalizers finished",
			"SomeFinalizersRemain", "Some content in the namespace has finalizers remaining: ",
			counts("%s in %d resource instances", r.finalizers),
		},
	} {
		condition := apiutil.FindOrAdd(&status.Conditions, func(old corev1.NamespaceCondition) bool {
			return old.Type == c.conditionType
		})
		was := condition.Status
		condition.Type = c.conditionType
		condition.Status, condition.Reason, condition.Message = corev1.ConditionFalse, c.okReason, c.okMessage
		if len(c.problems) > 0 {
			condition.Status, condition.Reason = corev1.ConditionTrue, c.reason
			condition.Message = c.prefix + strings.Join(c.problems, ", ")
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
