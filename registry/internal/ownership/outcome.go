package ownership

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/typed"
)

// write is all that decides who owns which field afterwards.
type write struct {
	typ *typed.TypedValue
	// entries has the writer's own last.
	entries          []metav1.ManagedFieldsEntry
	written, removed paths
	// asked is nil but for an apply.
	asked paths
	force bool
	// pruned says that written and removed already cover the values that the apply gives up.
	pruned bool
}

// outcome is what a write comes to.
type outcome struct {
	// fields has those of each entry, as JSON, and "" for one that has none left.
	fields []string
	// gained says that an update added or changed a field that its writer can own.
	gained bool
	// removals is set, in place of all else, if an apply must first remove the values that it gives up.
	removals *fieldpath.Set
	// ok is false if the write is one for the library.
	ok bool
}

type outcomeKey struct {
	typeKey
	ownable              fieldpath.Filter
	apply, force, pruned bool
	digest               [sha256.Size]byte
}

// unowned are the fields that never have a manager.
var unowned = sync.OnceValue(func() *fieldpath.Set {
	set := fieldpath.NewSet(fieldpath.MakePathOrDie("apiVersion"), fieldpath.MakePathOrDie("kind"), fieldpath.MakePathOrDie("metadata"))
	for _, name := range []string{
		"clusterName", "creationTimestamp", "generation", "managedFields", "name", "namespace", "resourceVersion", "selfLink", "uid",
	} {
		set.Insert(fieldpath.MakePathOrDie("metadata", name))
	}
	return set
})

func (w Writer) outcomeOf(change write) outcome {
	digest, size := sha256.New(), 0
	add := func(part []byte) {
		digest.Write(binary.BigEndian.AppendUint32(nil, uint32(len(part))))
		digest.Write(part)
		size += len(part)
	}
	add(change.written)
	add(change.removed)
	add(change.asked)
	for _, e := range change.entries {
		add(e.FieldsV1.GetRawBytes())
	}
	key := outcomeKey{
		typeKey: keyOfType(change.typ), ownable: w.Ownable, digest: [sha256.Size]byte(digest.Sum(nil)),
		apply: change.asked != nil, force: change.force, pruned: change.pruned,
	}
	result, _ := remembered(w.Cache, key, size, func() (outcome, error) { return w.workOut(change), nil })
	return result
}

func (w Writer) workOut(change write) (result outcome) {
	all := make([]fields, len(change.entries))
	for i, e := range change.entries {
		var err error
		if all[i], err = w.Cache.read(e.FieldsV1, change.typ); err != nil {
			return outcome{}
		}
	}
	own, others := &all[len(all)-1], all[:len(all)-1]
	sets, err := w.parse(change.written, change.removed, change.asked)
	if err != nil {
		return outcome{}
	}
	written, removed, asked := sets[0], sets[1], sets[2].Difference(unowned())

	if change.asked == nil {
		gained := written.Difference(unowned())
		own.become(own.set.Difference(written).Difference(removed).Union(gained))
		result.gained = !gained.Empty()
	} else {
		if dropped := own.set.Difference(asked); !dropped.Empty() && !change.pruned {
			return outcome{removals: removals(dropped, asked, others)}
		}
		conflicts := func(other fields) bool { return !other.set.Intersection(written).Empty() }
		if !change.force && slices.ContainsFunc(others, conflicts) {
			return outcome{}
		}
		own.become(asked)
	}
	for i := range others {
		others[i].become(others[i].set.Difference(written).Difference(removed))
	}

	for _, f := range all {
		if f.set.Empty() {
			f.json = ""
		} else if f.json == "" {
			data, err := f.set.ToJSON()
			if err != nil {
				return outcome{}
			}
			f.json = string(data)
		}
		result.fields = append(result.fields, f.json)
	}
	result.ok = true
	return result
}

// parse returns the library's sets, of the fields that the writer can own.
func (w Writer) parse(all ...paths) (sets []*fieldpath.Set, err error) {
	for _, p := range all {
		set := &fieldpath.Set{}
		if len(p) > 0 {
			if set, err = parseSet("{" + string(p) + "}"); err != nil {
				return nil, err
			}
		}
		if w.Ownable != nil {
			set = w.Ownable.Filter(set)
		}
		sets = append(sets, set)
	}
	return sets, nil
}
