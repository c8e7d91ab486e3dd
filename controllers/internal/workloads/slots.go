package workloads

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"slices"
	"sync"

	"github.com/google/btree"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
)

// Flags is a set of facts about a slot. Each controller defines its own, in the bits above [Recheck].
type Flags uint16

// Recheck marks a slot whose flags change with time alone, so that every sync classifies it again.
const Recheck Flags = 1

// If returns the flags if the condition holds, and otherwise none.
func (f Flags) If(condition bool) Flags { return f * Flags(OneIf(condition)) }

// Slots files each owner's pods by slot, such as a StatefulSet's ordinals or a DaemonSet's nodes, and keeps flags
// for each slot from one sync to the next. An owner that replaces its pods one at a time needs several syncs for
// each, so a sync that visited every pod would make the cost of a rollout quadratic.
type Slots[O loop.Object, K cmp.Ordered] struct {
	*Memory[O, SlotTable[K]]
	pods   PodControl[O]
	slotOf func(O, *corev1.Pod) K
}

// NewSlots is for set-up. The selector of an owner must be immutable.
func NewSlots[O loop.Object, K cmp.Ordered](pods PodControl[O], slotOf func(O, *corev1.Pod) K) Slots[O, K] {
	s := Slots[O, K]{NewMemory[SlotTable[K]](pods.Owners.Objects), pods, slotOf}
	pods.OnEither(func(pod *corev1.Pod) {
		if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
			if t := s.Peek(owner.UID); t != nil {
				t.changedPods.add(pod.Name)
			}
		}
	})
	return s
}

// Touch has the owner's next sync classify a slot again, when something other than its pods has changed.
func (s Slots[O, K]) Touch(owner O, slot K) {
	if t := s.Peek(owner.GetUID()); t != nil {
		t.changedSlots.add(slot)
	}
}

// Claim is [ControllerRefManager.Claim] that visits only the pods that have changed.
func (s Slots[O, K]) Claim(ctx context.Context, owner O) (t *SlotTable[K], ok bool, err error) {
	t, isNew := s.Of(owner)
	if isNew {
		t.init()
		for _, pod := range s.pods.ControlledBy(owner) {
			t.changedPods.add(pod.Name)
		}
	}
	matches := s.pods.matcher(owner)
	for name := range t.changedPods.take() {
		t.remove(name)
		switch pod := s.pods.Get(loop.Key{Namespace: owner.GetNamespace(), Name: name}); {
		case pod == nil || !s.pods.isControlledBy(pod, owner):
		case matches(pod):
			t.insert(s.slotOf(owner, pod), pod)
		default:
			t.mismatched[name] = pod
		}
	}
	ok, err = s.pods.adoptAndRelease(ctx, owner, slices.Collect(maps.Values(t.mismatched)))
	return t, ok, err
}

// SlotTable is one owner's slots, for its sync alone to read. Queries take a single flag.
type SlotTable[K cmp.Ordered] struct {
	changedPods  dirtySet[string]
	changedSlots dirtySet[K]

	slotOfPod  map[string]K
	pods       map[K][]*corev1.Pod
	mismatched map[string]*corev1.Pod

	basis  any
	flags  map[K]Flags
	having map[Flags]*btree.BTreeG[K]
}

func (t *SlotTable[K]) init() {
	t.slotOfPod = map[string]K{}
	t.pods = map[K][]*corev1.Pod{}
	t.mismatched = map[string]*corev1.Pod{}
	t.flags = map[K]Flags{}
	t.having = map[Flags]*btree.BTreeG[K]{}
}

func (t *SlotTable[K]) insert(slot K, pod *corev1.Pod) {
	t.slotOfPod[pod.Name] = slot
	t.pods[slot] = append(t.pods[slot], pod)
	t.changedSlots.add(slot)
}

func (t *SlotTable[K]) remove(name string) {
	delete(t.mismatched, name)
	slot, found := t.slotOfPod[name]
	if !found {
		return
	}
	delete(t.slotOfPod, name)
	t.pods[slot] = slices.DeleteFunc(t.pods[slot], func(pod *corev1.Pod) bool { return pod.Name == name })
	if len(t.pods[slot]) == 0 {
		delete(t.pods, slot)
	}
	t.changedSlots.add(slot)
}

// Classify brings the flags up to date, and returns how many slots it visited. The basis is a comparable value of
// all that flagsOf depends on beside the slot. When it changes, every slot is visited: those that have pods or flags,
// and the wanted ones. With a nil basis, wanted may be nil too.
func (t *SlotTable[K]) Classify(basis any, wanted iter.Seq[K], flagsOf func(K) Flags) int {
	changed := []iter.Seq[K]{t.Ascending(Recheck)}
	if basis != t.basis {
		t.basis = basis
		changed = []iter.Seq[K]{maps.Keys(t.pods), maps.Keys(t.flags), wanted}
	}
	for _, slots := range changed {
		for slot := range slots {
			t.changedSlots.add(slot)
		}
	}
	slots := t.changedSlots.take()
	for slot := range slots {
		t.setFlags(slot, flagsOf(slot))
	}
	return len(slots)
}

func (t *SlotTable[K]) setFlags(slot K, flags Flags) {
	const degree = 16
	changed := t.flags[slot] ^ flags
	for flag := Flags(1); flag != 0; flag <<= 1 {
		switch {
		case changed&flag == 0:
		case flags&flag == 0:
			t.having[flag].Delete(slot)
		default:
			if t.having[flag] == nil {
				t.having[flag] = btree.NewG(degree, cmp.Less[K])
			}
			t.having[flag].ReplaceOrInsert(slot)
		}
	}
	if flags == 0 {
		delete(t.flags, slot)
	} else {
		t.flags[slot] = flags
	}
}

// Pods returns the pods of a slot, in no order.
func (t *SlotTable[K]) Pods(slot K) []*corev1.Pod { return t.pods[slot] }

// Has reports whether a slot has a flag.
func (t *SlotTable[K]) Has(slot K, flag Flags) bool { return t.flags[slot]&flag != 0 }

// Count returns the number of slots that have a flag.
func (t *SlotTable[K]) Count(flag Flags) int32 {
	if slots := t.having[flag]; slots != nil {
		return int32(slots.Len())
	}
	return 0
}

// Ascending yields the slots that have a flag, from the lowest.
func (t *SlotTable[K]) Ascending(flag Flags) iter.Seq[K] {
	return func(yield func(K) bool) {
		if slots := t.having[flag]; slots != nil {
			slots.Ascend(yield)
		}
	}
}

// Lowest returns up to n of the slots that have a flag, from the lowest.
func (t *SlotTable[K]) Lowest(flag Flags, n int32) (found []K) {
	if t.Count(flag) > 0 && n > 0 {
		t.having[flag].Ascend(collect(&found, n))
	}
	return found
}

// Highest returns up to n of the slots that have a flag, from the highest.
func (t *SlotTable[K]) Highest(flag Flags, n int32) (found []K) {
	if t.Count(flag) > 0 && n > 0 {
		t.having[flag].Descend(collect(&found, n))
	}
	return found
}

func collect[K any](into *[]K, n int32) func(K) bool {
	return func(slot K) bool {
		*into = append(*into, slot)
		return len(*into) < int(n)
	}
}

// dirtySet passes keys from the caches' handlers to a sync.
type dirtySet[K comparable] struct {
	mu   sync.Mutex
	keys map[K]struct{}
}

func (d *dirtySet[K]) add(key K) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.keys == nil {
		d.keys = map[K]struct{}{}
	}
	d.keys[key] = struct{}{}
}

func (d *dirtySet[K]) take() map[K]struct{} {
	d.mu.Lock()
	defer d.mu.Unlock()
	keys := d.keys
	d.keys = nil
	return keys
}
