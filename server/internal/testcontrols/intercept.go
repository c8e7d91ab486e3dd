package testcontrols

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/mini-apiserver/mini-apiserver/server/internal/route"
	"github.com/mini-apiserver/mini-apiserver/server/internal/wire"
)

// exchange is one request about a resource, while it lasts.
type exchange struct {
	// asked never changes, so it can be read without the record's lock, unlike logged.
	asked  Entry
	logged *entry
	cancel context.CancelFunc

	// A watch begins with a list, or resumes from a revision, or neither.
	listsFirst  bool
	resumesFrom int64
	// The lock of faults guards these.
	holds  []*rule
	ending error
}

type exchangeKey struct{}

// exchangeOf returns nil for work that no request asked for.
func exchangeOf(ctx context.Context) *exchange {
	x, _ := ctx.Value(exchangeKey{}).(*exchange)
	return x
}

// Intercept is the middleware that records requests about resources, and applies the faults to them.
// It belongs after authentication and before authorization, so that it sees who was refused.
func (c *Controls) Intercept(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !route.Of(r).IsResource() {
			next.ServeHTTP(w, r)
			return
		}
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		x := newExchange(r, cancel)
		c.addRequest(x)
		hit := c.admit(x)
		defer c.dismiss(x)

		answer := &answer{ResponseWriter: w, noteCode: func(code int) { c.noteCode(x, code) }}
		r = r.WithContext(context.WithValue(ctx, exchangeKey{}, x))
		if hit == nil {
			next.ServeHTTP(answer, r)
		} else {
			hit.serve(answer, r, next)
		}
	})
}

func newExchange(r *http.Request, cancel context.CancelFunc) *exchange {
	rt := route.Of(r)
	agent, _, _ := strings.Cut(r.UserAgent(), "/")
	x := &exchange{cancel: cancel, listsFirst: rt.Verb == "watch" && rt.Flag("sendInitialEvents"), asked: Entry{
		User: rt.User.Username, Agent: agent, Verb: rt.Verb, Resource: joinPath(rt.Resource.GroupResource().String(), rt.Subresource),
		Namespace: rt.Namespace, Name: rt.SelectedName(),
	}}
	if rt.Verb == "create" && rt.Name == "" {
		x.asked.Name = peekName(r)
	}
	if !x.listsFirst {
		x.resumesFrom, _ = strconv.ParseInt(rt.Query.Get("resourceVersion"), 10, 64) // the API refuses what is no number
	}
	return x
}

// peekName returns the name in the body of a create, and leaves the body, and any fault of it, for the API to find.
func peekName(r *http.Request) string {
	const longestBody = 3 << 20
	data, _ := io.ReadAll(io.LimitReader(r.Body, longestBody))
	r.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(data), r.Body), r.Body}

	var object metav1.PartialObjectMetadata
	if message, isProtobuf := bytes.CutPrefix(data, []byte("k8s\x00")); isProtobuf {
		if envelope := (runtime.Unknown{}); envelope.Unmarshal(message) == nil {
			_ = object.Unmarshal(envelope.Raw) // every kind has its metadata in the same field
		}
	} else if strings.HasPrefix(r.Header.Get("Content-Type"), runtime.ContentTypeYAML) {
		_ = yaml.Unmarshal(data, &object)
	} else {
		object.Name = gjson.GetBytes(data, "metadata.name").Str
	}
	return strings.Clone(object.Name) // so that the record does not hold on to the body
}

// serve answers a request that the rule has hit.
func (r *rule) serve(w *answer, request *http.Request, next http.Handler) {
	rt := route.Of(request)
	switch r.Effect {
	case Fail:
		wire.WriteError(w, request, cmp.Or(r.Error, error(apierrors.NewInternalError(errors.New("a test injected this fault")))))
	case Conflict:
		wire.WriteError(w, request, apierrors.NewConflict(rt.Resource.GroupResource(), exchangeOf(request.Context()).asked.Name,
			errors.New("the object has been modified; please apply your changes to the latest version and try again")))
	case Throttle:
		wire.WriteError(w, request, apierrors.NewTooManyRequests("Too many requests, please try again later.", 1))
	case LoseAnswer:
		w.ResponseWriter = nowhere{}
		next.ServeHTTP(w, request)
		panic(http.ErrAbortHandler)
	case Delay:
		if r.wait(request.Context()) {
			next.ServeHTTP(w, request)
		} else {
			wire.WriteError(w, request, apierrors.NewTimeoutError("the request ended while a test delayed it", 0))
		}
	default:
		next.ServeHTTP(w, request) // the effects on watches are in Events
	}
}

// wait returns once the rule's duration, if it has one, is over or the rule is lifted. It reports false if ctx ended first.
func (r *rule) wait(ctx context.Context) bool {
	var over <-chan time.Time
	if r.Duration > 0 {
		over = time.After(r.Duration)
	}
	select {
	case <-over:
	case <-r.lifted:
	case <-ctx.Done():
		return false
	}
	return true
}

// answer notes the status before the client can see it, so that a test finds its own requests in the record.
type answer struct {
	http.ResponseWriter
	noteCode func(int)
	begun    bool
}

func (a *answer) WriteHeader(code int) {
	a.begun = true
	a.noteCode(code)
	a.ResponseWriter.WriteHeader(code)
}

func (a *answer) Write(data []byte) (int, error) {
	if !a.begun {
		a.WriteHeader(http.StatusOK)
	}
	return a.ResponseWriter.Write(data)
}

func (a *answer) Unwrap() http.ResponseWriter { return a.ResponseWriter }

// nowhere is where a lost answer goes.
type nowhere http.Header

func (n nowhere) Header() http.Header          { return http.Header(n) }
func (nowhere) WriteHeader(int)                {}
func (nowhere) Write(data []byte) (int, error) { return len(data), nil }
