// Package oracle says how the end state of a disturbed run differs from those of undisturbed runs.
//
// It needs no rules from the user: whatever the undisturbed runs disagree on is taken to be generated, and is
// compared only by whether the step changed it. Where it cannot tell a difference from noise, it reports nothing.
//
// Start reading at [Reference.Compare]. tree.go has what is never compared.
package oracle

import (
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/mini-apiserver/mini-apiserver/internal/sysutil"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// Author says who created an object.
type Author uint8

// The authors. Loaded stands for the system objects too.
const (
	Loaded Author = iota
	BuiltIn
	User
	Controller
)

// LockAnnotation marks the ConfigMap or Endpoints by which older clients elect a leader.
const LockAnnotation = "control-plane.alpha.kubernetes.io/leader"

// State is the API objects of a cluster at one moment.
type State map[storage.Key]Object

// Object is one of them.
type Object struct {
	*content
	Author Author
}

// content is what is derived from a stored record, once for all the runs that share it.
type content struct {
	UID string
	// prefix is the generateName, if the server made the name from it.
	prefix string
	tree   func() *node
}

type contentSlot struct{}

// IsNoise reports a resource that says nothing about the outcome of a run.
func IsNoise(resource string) bool {
	return slices.Contains([]string{
		"events", "events.events.k8s.io", "leases.coordination.k8s.io", "ipaddresses.networking.k8s.io",
	}, resource)
}

// IsLock reports whether a stored object serves for leader election.
func IsLock(key storage.Key, value []byte) bool {
	return key.Resource == "leases.coordination.k8s.io" ||
		gjson.GetBytes(value, "metadata.annotations."+gjson.Escape(LockAnnotation)).Exists()
}

// NewState returns the objects of a snapshot.
func NewState(snapshot storage.Snapshot, authors map[storage.Key]Author) State {
	state := State{}
	for _, record := range snapshot.Records {
		if IsNoise(record.Resource) {
			continue
		}
		c, _ := storage.Derive(record, contentSlot{}, nil, func() (*content, error) { return newContent(record), nil })
		if c != nil {
			state[record.Key] = Object{c, authors[record.Key]}
		}
	}
	return state
}

// newContent returns nil for a lock, and for a record that is no API object.
func newContent(record *storage.Record) *content {
	const suffixLength = 5
	metadata := gjson.GetBytes(record.Value, "metadata")
	c := &content{UID: metadata.Get("uid").Str}
	if c.UID == "" || IsLock(record.Key, record.Value) {
		return nil
	}
	if prefix := metadata.Get("generateName").Str; len(record.Name) == len(prefix)+suffixLength {
		c.prefix = prefix
	}
	c.tree = sync.OnceValue(func() *node { return newTree(record) })
	return c
}

// Equal reports whether two states of one run are the same but for times, and for what the built-in controllers made.
func (s State) Equal(other State) bool {
	for key, object := range s {
		twin, found := other[key]
		if object.Author != BuiltIn && (!found || object.content != twin.content && !object.tree().equal(twin.tree())) {
			return false
		}
	}
	for key, object := range other {
		if _, found := s[key]; !found && object.Author != BuiltIn {
			return false
		}
	}
	return true
}

// IsTerminating reports whether the object is being deleted.
func (o Object) IsTerminating() bool { return o.tree().isTerminating() }

// Label names an object in reports: RESOURCE/NAME, with the namespace between them unless that is "default".
func Label(key storage.Key) string {
	if key.Namespace == "" || key.Namespace == "default" {
		return sysutil.Printable(key.Resource + "/" + key.Name)
	}
	return sysutil.Printable(strings.Join([]string{key.Resource, key.Namespace, key.Name}, "/"))
}

// maskGeneratedNames makes the label of an object that is named after a generated name the same in every run.
func (s State) maskGeneratedNames(label string) string {
	for key, object := range s {
		if object.prefix != "" {
			label = strings.ReplaceAll(label, key.Name, object.prefix+"*")
		}
	}
	return label
}

// Twin returns the key here of an object from another run: its own, or else one made from the same generateName.
func (s State) Twin(key storage.Key, object Object) (twin storage.Key, found bool) {
	if _, found := s[key]; found || object.prefix == "" {
		return key, found
	}
	for other, candidate := range s {
		if other.Resource == key.Resource && other.Namespace == key.Namespace && candidate.prefix == object.prefix {
			return other, true
		}
	}
	return key, false
}
