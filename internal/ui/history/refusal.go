package history

import (
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/internal/cluster/wire"
	"github.com/mini-apiserver/mini-apiserver/internal/ui/manifest"
	"github.com/mini-apiserver/mini-apiserver/registry"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

const (
	maxMessageBytes = 700
	maxNameBytes    = 253
)

// Refuser is the step that turned a request away.
type Refuser string

// The refusers.
const (
	RBAC      Refuser = "RBAC"
	Admission Refuser = "admission"
	// Validation includes the rules of a CRD.
	Validation Refuser = "validation"
	// FieldManager is the conflict of a server-side apply.
	FieldManager Refuser = "another field manager"
)

// Refusal is a request that was turned away, with its repeats.
type Refusal struct {
	// Key may lack the Name: that of a create is known only from its error.
	storage.Key
	By                Refuser
	Writer            Writer
	Verb, Subresource string
	// Message holds no secret.
	Message string
	Count   int
	Last    time.Time

	groups []string
}

// refusalKey is what the repeats of a refusal share.
type refusalKey struct {
	storage.Key
	user string
	// detail tells apart the refusals that no later write to one object can settle.
	detail string
}

func keyOf(object storage.Key, writer Writer) refusalKey {
	if writer.BuiltIn && object.Resource == "pods" { // each attempt has a name of its own
		object.Name = object.Name[:strings.LastIndex(object.Name, "-")+1]
	}
	return refusalKey{Key: object, user: writer.User}
}

func (r *Refusal) access() registry.Access {
	access := registry.Access{Verb: r.Verb, Subresource: r.Subresource, Namespace: r.Namespace, Name: r.Name}
	access.Resource, access.Group, _ = strings.Cut(r.Resource, ".")
	access.User.Username, access.User.Groups = r.Writer.User, r.groups
	if access.Resource == "namespaces" {
		access.Namespace = r.Name
	}
	return access
}

// refuserOf returns "" for an error that is part of normal work, such as a lost race or a missing object.
func refuserOf(call *registry.Call, err error) Refuser {
	message := err.Error()
	switch {
	case apierrors.HasStatusCause(err, metav1.CauseTypeFieldManagerConflict):
		return FieldManager
	case call.BuiltIn && apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return ""
	case apierrors.IsForbidden(err) && strings.Contains(message, `" cannot `+call.Verb+` resource "`):
		return RBAC
	case apierrors.IsForbidden(err), apierrors.HasStatusCause(err, "DisruptionBudget"),
		admissionLead().MatchString(message):
		return Admission
	case apierrors.IsInvalid(err) && !isRead(call.Verb):
		return Validation
	default:
		return ""
	}
}

func (r *Recorder) addRefusal(call *registry.Call, err error) {
	if apierrors.IsNotFound(err) && isRead(call.Verb) {
		return // the commonest error by far
	}
	by := refuserOf(call, err)
	if by == "" {
		return
	}
	short := func(name string) string { return manifest.Shorten(name, maxNameBytes) }
	status := wire.StatusOf(err)
	refusal := &Refusal{
		By: by, Writer: writerOf(call), Verb: call.Verb, Subresource: short(call.Subresource), Last: time.Now(),
	}
	refusal.Writer.User, refusal.Writer.Manager = short(refusal.Writer.User), short(refusal.Writer.Manager)
	refusal.Key = storage.Key{
		Resource:  short(call.Resource.GroupResource().String()),
		Namespace: short(call.Namespace),
		Name:      short(call.Name),
	}
	refusal.groups = call.User.Groups
	if by == RBAC && !r.registry.Allows(refusal.access()) {
		refusal.Message = status.Message // the body was never read
	} else {
		refusal.Message = r.safeMessage(call, status)
		if by == RBAC { // a webhook has only used its words
			refusal.By = Admission
		}
		if refusal.Name == "" && status.Details != nil {
			refusal.Name = short(status.Details.Name)
		}
	}
	refusal.Message = manifest.Shorten(refusal.Message, maxMessageBytes)

	key := keyOf(refusal.Key, refusal.Writer)
	if refusal.By == RBAC || refusal.Name == "" && !call.BuiltIn {
		key.detail = refusal.Message
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	refusal.Count = 1
	if earlier := r.refusals[key]; earlier != nil {
		refusal.Count += earlier.Count
	}
	r.refusals[key] = refusal
	if len(r.refusals) > maxRefusals {
		delete(r.refusals, slices.MinFunc(slices.Collect(maps.Keys(r.refusals)), func(a, b refusalKey) int {
			return r.refusals[a].Last.Compare(r.refusals[b].Last)
		}))
	}
}

// forgetRefusal drops the refusal that a change has made good. It needs the lock.
func (r *Recorder) forgetRefusal(change *Change) {
	if len(r.refusals) == 0 {
		return
	}
	key := keyOf(change.Key, change.Writer)
	if refusal := r.refusals[key]; refusal != nil && refusal.Writer == change.Writer &&
		refusal.Subresource == change.Subresource && (refusal.Verb != "create" || !change.IsUpdate()) {
		delete(r.refusals, key)
	}
}

// Refusals returns those since a time, newest first. It leaves out what has since been written, or allowed by RBAC.
func (r *Recorder) Refusals(since time.Time) []*Refusal {
	r.mu.Lock()
	refusals := slices.Collect(maps.Values(r.refusals))
	r.mu.Unlock()
	refusals = slices.DeleteFunc(refusals, func(refusal *Refusal) bool {
		return refusal.Last.Before(since) || refusal.By == RBAC && r.registry.Allows(refusal.access())
	})
	slices.SortFunc(refusals, func(a, b *Refusal) int { return b.Last.Compare(a.Last) })
	return refusals
}
