package apps

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"hash/fnv"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/controllers/internal/workloads"
)

// templateHash tells templates apart in names and labels. It is never what decides that two are the same.
func templateHash(template *corev1.PodTemplateSpec, collisions *int32) string {
	data, _ := json.Marshal(template) // it was decoded from JSON
	hash := fnv.New32a()
	_, _ = hash.Write(fmt.Append(data, ptr.Deref(collisions, 0))) // never fails
	return rand.SafeEncodeString(strconv.FormatUint(uint64(hash.Sum32()), 10))
}

func hashedName(name, hash string) string {
	return name[:min(len(name), validation.DNS1123SubdomainMaxLength-1-len(hash))] + "-" + hash
}

// history keeps the templates that an owner has had, as ControllerRevisions.
type history[O loop.Object] struct {
	*workloads.ControllerRefManager[O, *appsv1.ControllerRevision]
	// hashLabel is the label of a revision that holds its hash.
	hashLabel string
	// fieldsOf points into an owner.
	fieldsOf       func(O) (template *corev1.PodTemplateSpec, collisions **int32)
	podsByRevision *loop.Index[*corev1.Pod]
	// matched spares most syncs the decoding and comparing of a template.
	matched *workloads.Memory[O, templateMatch]
}

// templateMatch says that a revision holds the template of a generation of its owner.
type templateMatch struct {
	revision   *appsv1.ControllerRevision
	generation int64
}

func newHistory[O loop.Object](
	mgr *loop.Manager, pods workloads.PodControl[O], hashLabel string,
	fieldsOf func(O) (*corev1.PodTemplateSpec, **int32),
) history[O] {
	revisions := workloads.NewControllerRefManager[O, *appsv1.ControllerRevision](mgr, pods.Owners, pods.SelectorOf)
	podsByRevision := pods.Index("revision", func(pod *corev1.Pod) []string {
		if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && podRevision(pod) != "" {
			return []string{string(owner.UID) + "/" + podRevision(pod)}
		}
		return nil
	})
	matched := workloads.NewMemory[templateMatch](pods.Owners.Objects)
	return history[O]{revisions, hashLabel, fieldsOf, podsByRevision, matched}
}

// podRevision is a revision's name in the pod of a StatefulSet, and its hash in that of a DaemonSet.
func podRevision(pod *corev1.Pod) string { return pod.Labels[appsv1.ControllerRevisionHashLabelKey] }

// hasPods reports whether an owner has pods with this [podRevision].
func (h history[O]) hasPods(owner O, revision string) bool {
	return h.podsByRevision.Count(string(owner.GetUID())+"/"+revision) > 0
}

// syncRevisions returns an owner's revisions in order, the last being that of its present template.
// If it has to write to make that so it returns none, and the write brings the next sync.
//
// knownName, if set, is what the present template was called before. It names the first revision, since a dump may
// lack the revisions of a cluster whose hashes differ from ours.
func (h history[O]) syncRevisions(ctx context.Context, owner O, knownName string) ([]*appsv1.ControllerRevision, error) {
	revisions, ok, err := h.Claim(ctx, owner)
	if !ok {
		return nil, err
	}
	slices.SortFunc(revisions, func(a, b *appsv1.ControllerRevision) int {
		return cmp.Or(cmp.Compare(a.Revision, b.Revision), loop.OldestFirst(a, b))
	})
	template, collisions := h.fieldsOf(owner)
	matched, _ := h.matched.Of(owner)
	number := int64(1)
	for i, revision := range slices.Backward(revisions) {
		number = max(number, revision.Revision+1)
		match := templateMatch{revision, owner.GetGeneration()}
		if match != *matched && !equality.Semantic.DeepEqual(templateOf(revision), template) {
			continue
		}
		*matched = match
		if i == len(revisions)-1 {
			return revisions, nil
		}
		restored := revision.DeepCopy()
		restored.Revision = number
		return nil, h.Update(ctx, restored)
	}

	hash := templateHash(template, *collisions)
	revision := &appsv1.ControllerRevision{
		ObjectMeta: workloads.ChildMeta(owner, hashedName(owner.GetName(), hash), template.Labels, owner.GetAnnotations()),
		Revision:   number,
	}
	if len(revisions) == 0 && knownName != "" && h.Get(loop.Key{Namespace: owner.GetNamespace(), Name: knownName}) == nil {
		revision.Name, hash = knownName, knownName[strings.LastIndex(knownName, "-")+1:]
	}
	metav1.SetMetaDataLabel(&revision.ObjectMeta, h.hashLabel, hash)
	if revision.Data.Raw, err = revisionPatch(template); err != nil {
		return nil, err
	}
	switch existing := h.Get(loop.KeyOf(revision)); {
	case owner.GetDeletionTimestamp() != nil:
		return append(revisions, revision), nil // not stored: the garbage collector would delete it again
	case existing == nil:
		_, err = h.Create(ctx, revision)
		return nil, err
	case equality.Semantic.DeepEqual(templateOf(existing), template):
		return append(revisions, revision), nil // an earlier owner of this name has left it behind
	}
	next := owner.DeepCopyObject().(O)
	_, collisions = h.fieldsOf(next)
	*collisions = new(ptr.Deref(*collisions, 0) + 1)
	return nil, h.Owners.UpdateStatus(ctx, owner, next)
}

// truncate deletes the oldest of the revisions that are not in use, down to a limit.
func (h history[O]) truncate(
	ctx context.Context, revisions []*appsv1.ControllerRevision, limit int32, inUse func(*appsv1.ControllerRevision) bool,
) error {
	unused := slices.DeleteFunc(slices.Clone(revisions[:len(revisions)-1]), inUse)
	return loop.Each(workloads.OverLimit(unused, limit), func(revision *appsv1.ControllerRevision) error {
		return h.Delete(ctx, revision)
	})
}

// revisionPatch returns what kubectl rollout undo sends to bring a template back.
func revisionPatch(template *corev1.PodTemplateSpec) ([]byte, error) {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(template)
	if err != nil {
		return nil, err
	}
	fields["$patch"] = "replace"
	return json.Marshal(map[string]any{"spec": map[string]any{"template": fields}})
}

// templateOf returns nil if a revision holds no template.
func templateOf(revision *appsv1.ControllerRevision) *corev1.PodTemplateSpec {
	var patch struct {
		Spec struct{ Template *corev1.PodTemplateSpec }
	}
	if json.Unmarshal(revision.Data.Raw, &patch) != nil {
		return nil
	}
	return patch.Spec.Template
}
