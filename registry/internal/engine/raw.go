package engine

import (
	"io"
	"net/http"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/bounds"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

func (c *call) hasRaw() bool { return c.sub != nil && c.sub.Raw != nil }

// serveRaw serves a request if it is for a raw subresource.
func (c *call) serveRaw(verb string, body Body, dryRun ...string) (response Response, served bool, err error) {
	if !c.hasRaw() {
		return Response{}, false, nil
	}
	raw, data := c.sub.Raw, body.Data
	if (verb == "create" || verb == "update") && len(data) > 0 && body.MediaType != runtime.ContentTypeProtobuf {
		if data, _, err = toJSON(data, body.MediaType == runtime.ContentTypeYAML); err == nil {
			err = bounds.JSON(data, nil)
		}
		if err != nil {
			return Response{}, true, apierrors.NewBadRequest(err.Error())
		}
	}
	if c.sub.Part != nil && c.request.Path == "" {
		if claimed := verb != "patch" && len(data) > 0 && raw.Claims != nil && raw.Claims(data); !claimed {
			if !slices.Contains(verbsOf(c.Kind, c.sub), verb) {
				return Response{}, true, c.errVerb(verb)
			}
			return Response{}, false, nil
		}
	}
	if c.engine.store.Get(c.Key()) == nil {
		return Response{}, true, c.errNotFound()
	}
	rawCall := kind.RawCall{
		Call: c.Call, Verb: verb, Path: strings.Trim(c.request.Path, "/"), Query: c.request.Query, Body: data,
		DryRun: len(dryRun) > 0,
	}
	if raw.Connect != nil {
		if err := c.admit(&kind.Write{Call: c.Call, Operation: kind.Connect, Object: raw.Connect(rawCall)}); err != nil {
			return Response{}, true, err
		}
	}
	result, err := raw.Serve(rawCall)
	switch {
	case err != nil:
		return Response{}, true, err
	case result.Object != nil:
		object, err := c.present(result.Object)
		return Response{Code: http.StatusOK, Object: object}, true, err
	case result.Write == nil:
		return Response{Code: http.StatusNoContent, Stream: func(io.Writer) error { return nil }}, true, nil
	default:
		return Response{Code: http.StatusOK, Stream: result.Write, MediaType: result.MediaType}, true, nil
	}
}
