package api

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"unicode"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/mini-apiserver/mini-apiserver/internal/cluster/route"
	"github.com/mini-apiserver/mini-apiserver/internal/cluster/wire"
	"github.com/mini-apiserver/mini-apiserver/registry"
)

// exchange is one request about a resource.
type exchange struct {
	*API
	w       http.ResponseWriter
	r       *http.Request
	route   *route.Route
	request registry.Request
	format  wire.Format
	// send writes the response of a request that has succeeded, once the interceptor has seen its result.
	send func(registry.Result) error
	// endStream cancels a long-running request.
	endStream context.CancelFunc
}

func requestOf(r *http.Request) registry.Request {
	rt := route.Of(r)
	return registry.Request{
		Resource: rt.Resource, Subresource: rt.Subresource, Namespace: rt.Namespace, Name: rt.Name,
		Path: rt.Path, Query: rt.Query, User: rt.User, Manager: managerOf(r.UserAgent()),
	}
}

func (a *API) serveResource(w http.ResponseWriter, r *http.Request) error {
	x := &exchange{API: a, w: w, r: r, route: route.Of(r), request: requestOf(r)}
	x.request.Warn = warnTo(w.Header())
	ctx := r.Context()
	if x.route.IsLongRunning() {
		ctx, x.endStream = context.WithCancel(ctx)
		defer x.endStream()
		defer context.AfterFunc(a.Closing, x.endStream)()
	}
	result := a.intercept(ctx, r, x.serveInTime)
	if result.Watch != nil {
		defer result.Watch.Stop()
	}
	switch {
	case result.Err == nil:
		return x.send(result)
	case apierrors.IsNotFound(result.Err) && wire.StatusOf(result.Err).Details == nil:
		return a.notFound(w, r, x.route.Resource.Group)
	}
	// Bad options or an unreadable body never reach the registry, which sends this warning otherwise.
	if text := a.Registry.Deprecation(x.route.Resource); text != "" && !apierrors.IsMethodNotSupported(result.Err) &&
		w.Header().Get("Warning") == "" {
		x.request.Warn(text)
	}
	return result.Err
}

// negotiate settles the format of the response.
func (x *exchange) negotiate() (err error) {
	rt := x.route
	offer := wire.Offer{List: rt.Verb == "list" || rt.Verb == "deletecollection", Stream: rt.Verb == "watch", HasProtobuf: x.hasProtobuf}
	x.format, err = wire.Negotiate(x.r, rt.Query, offer)
	if err != nil && (rt.Subresource == "log" || rt.Subresource == "proxy") {
		x.format = wire.Plain(x.r) // their responses are not API objects
		return nil
	}
	return err
}

// serveInTime reports any failure of a request whose time has run out as a timeout, whatever step noticed it.
func (x *exchange) serveInTime(ctx context.Context) registry.Result {
	result := x.serve(ctx)
	isExplained := result.Err == nil || apierrors.IsTimeout(result.Err) || apierrors.IsTooManyRequests(result.Err)
	if !isExplained && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		result.Err = apierrors.NewTimeoutError("request did not complete within the allotted timeout", 0)
	}
	return result
}

// serve carries out the request, and sets x.send if it succeeds.
func (x *exchange) serve(ctx context.Context) registry.Result {
	if err := x.negotiate(); err != nil {
		return registry.Result{Err: err}
	}
	if x.route.Flag("export") {
		return registry.Result{Err: apierrors.NewBadRequest("the export parameter is no longer supported")}
	}
	switch x.route.Verb {
	case "get":
		return x.respond(x.Registry.Get(ctx, x.request, metav1.GetOptions{ResourceVersion: x.route.Query.Get("resourceVersion")}))
	case "list":
		return x.respondList(x.list(ctx))
	case "watch":
		return x.watch(ctx)
	case "create":
		return x.respond(write(ctx, x, metav1.Convert_url_Values_To_v1_CreateOptions, x.Registry.Create))
	case "update":
		return x.respond(write(ctx, x, metav1.Convert_url_Values_To_v1_UpdateOptions, x.Registry.Update))
	case "patch":
		return x.respond(write(ctx, x, metav1.Convert_url_Values_To_v1_PatchOptions, x.Registry.Patch))
	case "delete":
		return x.respond(x.delete(ctx))
	case "deletecollection":
		return x.respondList(x.deleteCollection(ctx))
	default:
		return registry.Result{Err: errMethodNotAllowed()}
	}
}

func (x *exchange) list(ctx context.Context) (*registry.List, error) {
	options, err := x.listOptions()
	if err != nil {
		return nil, err
	}
	return x.Registry.List(ctx, x.request, options)
}

func (x *exchange) delete(ctx context.Context) (registry.Response, error) {
	options, err := withBody(x, x.deleteOptions)
	if err != nil {
		return registry.Response{}, err
	}
	return x.Registry.Delete(ctx, x.request, options)
}

func (x *exchange) deleteCollection(ctx context.Context) (*registry.List, error) {
	options, err := withBody(x, x.deleteOptions)
	if err != nil {
		return nil, err
	}
	which, err := x.listOptions()
	if err != nil {
		return nil, err
	}
	return x.Registry.DeleteCollection(ctx, x.request, options, which)
}

func write[O any](ctx context.Context, x *exchange, parse queryParser[O],
	do func(context.Context, registry.Request, registry.Body, O) (registry.Response, error),
) (registry.Response, error) {
	options, err := parseQuery(x.route.Query, parse)
	if err != nil {
		return registry.Response{}, err
	}
	return withBody(x, func(body registry.Body) (registry.Response, error) { return do(ctx, x.request, body, options) })
}

func (x *exchange) respond(response registry.Response, err error) registry.Result {
	x.send = func(registry.Result) error { return x.writeResponse(response) }
	return registry.Result{Err: err, Code: response.Code}
}

func (x *exchange) writeResponse(response registry.Response) error {
	switch {
	case response.Status != nil:
		return x.format.WriteStatus(x.w, response.Code, response.Status)
	case response.Stream == nil:
		return x.format.WriteObject(x.w, response.Code, response.Object)
	case x.route.IsLongRunning() && route.IsWebSocket(x.r):
		return x.logOverWebSocket(response.Stream)
	}
	if response.MediaType != "" {
		x.w.Header().Set("Content-Type", response.MediaType)
	}
	x.w.WriteHeader(response.Code)
	if response.Stream(streamWriter{x.w, http.NewResponseController(x.w)}) != nil && x.r.Context().Err() == nil && x.Closing.Err() == nil {
		panic(http.ErrAbortHandler) // so that the client cannot take a part for the whole
	}
	return nil
}

func (x *exchange) respondList(list *registry.List, err error) registry.Result {
	x.send = func(registry.Result) error { return x.format.WriteList(x.w, list) }
	return registry.Result{Err: err, Code: http.StatusOK}
}

func (x *exchange) hasProtobuf() bool {
	return x.route.Subresource == "scale" || x.Registry.IsBuiltIn(x.route.Resource)
}

// flushing sends each write to the client at once.
type flushing struct{ w http.ResponseWriter }

func (f flushing) Write(data []byte) (int, error) {
	n, err := f.w.Write(data)
	if err != nil {
		return n, err
	}
	return n, http.NewResponseController(f.w).Flush()
}

// managerOf returns the field manager of a write that names none: the client's name, without its version.
func managerOf(userAgent string) string {
	const longest = 128
	name, _, _ := strings.Cut(userAgent, "/")
	name = strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return -1
	}, name)
	return strings.ToValidUTF8(name[:min(len(name), longest)], "")
}

// warnTo returns a function that adds Warning headers, within a size that clients and proxies accept.
func warnTo(header http.Header) func(string) {
	const longestWarning, longestAll = 1 << 10, 16 << 10
	total := 0
	return func(text string) {
		text = strings.Map(func(r rune) rune {
			if unicode.IsControl(r) {
				return ' '
			}
			return r
		}, strings.ToValidUTF8(text[:min(len(text), longestWarning)], ""))
		if total += len(text); total > longestAll {
			return
		}
		if value, err := utilnet.NewWarningHeader(299, "-", text); err == nil {
			header.Add("Warning", value)
		}
	}
}
