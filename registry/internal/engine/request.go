package engine

import (
	"context"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"
	"sync"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

// Request says who asks, and about what.
type Request struct {
	Resource                     schema.GroupVersionResource
	Subresource, Namespace, Name string
	// Path and Query are for subresources that serve something other than objects, such as logs.
	Path  string
	Query url.Values

	User authenticationv1.UserInfo
	// Manager is the field manager of a write whose options name none.
	Manager string
	// Warn, if set, receives each warning once. It is not called concurrently.
	Warn func(string)

	// DisabledAdmission names the admission plugins that this request leaves out.
	DisabledAdmission []string
	// Restore makes a create bring back an object that a server once held, and has admitted: it skips admission,
	// and keeps the object's uid, creation time, generation and status. A custom resource need not fit its schema.
	Restore bool
}

// Body is what a write carries: an object, or data of a media type.
type Body struct {
	// Object is of the type of k8s.io/api, or an Unstructured. It is not changed.
	Object runtime.Object
	// MediaType is JSON by default. For a patch it is the patch type.
	MediaType string
	Data      []byte
}

// Response is the result of a request about one object. It holds a Status, a Stream, or else an Object.
type Response struct {
	// Code is the HTTP status that stands for the outcome.
	Code   int
	Object Object
	Status *metav1.Status
	// Stream writes a response of MediaType that is no API object.
	Stream    func(io.Writer) error
	MediaType string
}

// call is a request whose kind has been found.
type call struct {
	kind.Call
	engine  *Engine
	request Request
	sub     *kind.Subresource
	// unadmitted skips admission.
	unadmitted bool
	// applying is set for a server-side apply.
	applying bool
	// restored is the object as it was sent, if the request is to restore it.
	restored kind.Object
}

// begin finds what a request is about, and checks that the verb applies to it.
func (e *Engine) begin(ctx context.Context, request Request, verb string) (*call, error) {
	return e.beginAs(ctx, nil, request, verb)
}

// beginAs is begin for a kind that need not be served. If k is nil, the request's resource decides.
func (e *Engine) beginAs(ctx context.Context, k *kind.Kind, request Request, verb string) (*call, error) {
	if err := e.sync(ctx); err != nil {
		return nil, err
	}
	if k == nil {
		k = e.kind(request.Resource)
	}
	if k == nil || !k.Namespaced && request.Namespace != "" || k.Namespaced && request.Namespace == "" && request.Name != "" {
		return nil, ErrNoSuchPath()
	}
	c := &call{engine: e, request: request, unadmitted: request.Restore, sub: k.Subresource(request.Subresource), Call: kind.Call{
		Context: ctx, Cluster: e.cluster(), Kind: k, User: request.User, Warn: distinct(request.Warn),
		Subresource: request.Subresource, Namespace: request.Namespace, Name: request.Name,
	}}
	if c.sub == nil && request.Subresource != "" && k.Custom != nil {
		return nil, c.errNotFound()
	}
	if request.Subresource != "" && (c.sub == nil || request.Name == "") || request.Path != "" && !c.hasRaw() {
		return nil, ErrNoSuchPath()
	}
	if !c.allows(verb) {
		return nil, c.errVerb(verb)
	}
	if errs := content.IsPathSegmentName(request.Name); len(errs) > 0 {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("Name parameter invalid: %q: %s", request.Name, strings.Join(errs, "; ")))
	}
	if k.Deprecation != "" {
		c.Warn(k.Deprecation)
	}
	return c, nil
}

func (c *call) allows(verb string) bool {
	if c.hasRaw() && c.sub.Part != nil {
		// Which of these it takes is decided once the body is known.
		return slices.Contains([]string{"get", "create", "update", "patch", "delete"}, verb)
	}
	switch verb {
	case "create", "deletecollection":
		if c.sub == nil && (c.Name != "" || c.Kind.Namespaced && c.Namespace == "") {
			return false
		}
	case "get", "update", "patch", "delete":
		if c.Name == "" {
			return false
		}
	}
	return slices.Contains(verbsOf(c.Kind, c.sub), verb)
}

func distinct(warn func(string)) func(string) {
	if warn == nil {
		return func(string) {}
	}
	var mu sync.Mutex
	var seen map[string]bool
	return func(text string) {
		mu.Lock()
		defer mu.Unlock()
		if seen == nil {
			seen = map[string]bool{}
		}
		if !seen[text] {
			seen[text] = true
			warn(text)
		}
	}
}
