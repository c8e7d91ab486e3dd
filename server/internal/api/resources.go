package api

import (
	"context"
	"net/http"
	"strings"
	"unicode"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/mini-apiserver/mini-apiserver/registry"
	"github.com/mini-apiserver/mini-apiserver/server/internal/route"
	"github.com/mini-apiserver/mini-apiserver/server/internal/wire"
)

// exchange is one request about a resource.
type exchange struct {
	*API
	w       http.ResponseWriter
	r       *http.Request
	route   *route.Route
	request registry.Request
	format  wire.Format
}

func (a *API) serveResource(w http.ResponseWriter, r *http.Request) error {
	rt := route.Of(r)
	x := &exchange{API: a, w: w, r: r, route: rt, request: registry.Request{
		Resource: rt.Resource, Subresource: rt.Subresource, Namespace: rt.Namespace, Name: rt.Name,
		Path: rt.Path, Query: rt.Query,
		User: rt.User, Manager: managerOf(r.UserAgent()), Warn: warnTo(w.Header()),
	}}
	var err error
	if x.format, err = wire.Negotiate(r, rt.Query, wire.Offer{
		List: rt.Verb == "list" || rt.Verb == "deletecollection", Stream: rt.Verb == "watch", HasProtobuf: x.hasProtobuf,
	}); err != nil && (rt.Subresource == "log" || rt.Subresource == "proxy") {
		x.format = wire.Plain(r) // their answers are not API objects
	} else if err != nil {
		return err
	}

	if rt.Flag("export") {
		return apierrors.NewBadRequest("the export parameter is no longer supported")
	}

	ctx := r.Context()
	if rt.IsLongRunning() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(a.Closing, cancel)()
	}
	err = x.dispatch(ctx)
	if apierrors.IsNotFound(err) && wire.StatusOf(err).Details == nil {
		return a.notFound(w, r, rt.Resource.Group)
	}
	return err
}

func (x *exchange) dispatch(ctx context.Context) error {
	switch x.route.Verb {
	case "get":
		return x.respond(x.Registry.Get(ctx, x.request, metav1.GetOptions{ResourceVersion: x.route.Query.Get("resourceVersion")}))
	case "list":
		options, err := x.listOptions()
		if err != nil {
			return err
		}
		return x.respondList(x.Registry.List(ctx, x.request, options))
	case "watch":
		return x.watch(ctx)
	case "create":
		return write(ctx, x, metav1.Convert_url_Values_To_v1_CreateOptions, x.Registry.Create)
	case "update":
		return write(ctx, x, metav1.Convert_url_Values_To_v1_UpdateOptions, x.Registry.Update)
	case "patch":
		return write(ctx, x, metav1.Convert_url_Values_To_v1_PatchOptions, x.Registry.Patch)
	case "delete":
		options, err := withBody(x, x.deleteOptions)
		if err != nil {
			return err
		}
		return x.respond(x.Registry.Delete(ctx, x.request, options))
	case "deletecollection":
		options, err := withBody(x, x.deleteOptions)
		if err != nil {
			return err
		}
		which, err := x.listOptions()
		if err != nil {
			return err
		}
		return x.respondList(x.Registry.DeleteCollection(ctx, x.request, options, which))
	default:
		return errMethodNotAllowed()
	}
}

func write[O any](ctx context.Context, x *exchange, parse queryParser[O],
	do func(context.Context, registry.Request, registry.Body, O) (registry.Response, error),
) error {
	options, err := parseQuery(x.route.Query, parse)
	if err != nil {
		return err
	}
	return x.respond(withBody(x, func(body registry.Body) (registry.Response, error) { return do(ctx, x.request, body, options) }))
}

func (x *exchange) respond(response registry.Response, err error) error {
	switch {
	case err != nil:
		return err
	case response.Status != nil:
		return x.format.WriteStatus(x.w, response.Code, response.Status)
	case response.Stream == nil:
		return x.format.WriteObject(x.w, response.Code, response.Object)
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

func (x *exchange) respondList(list *registry.List, err error) error {
	if err != nil {
		return err
	}
	return x.format.WriteList(x.w, list)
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
