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

// serveRaw answers a request if it is for a raw subresource.
func (c *call) serveRaw(verb string, body Body, dryRun ...string) (answer Answer, served bool, err error) {
	if !c.hasRaw() {
		return Answer{}, false, nil
	}
	raw, data := c.sub.Raw, body.Data
	if (verb == "create" || verb == "update") && len(data) > 0 && body.MediaType != runtime.ContentTypeProtobuf {
		if data, _, err = toJSON(data, body.MediaType == runtime.ContentTypeYAML); err == nil {
			err = bounds.JSON(data, nil)
		}
		if err != nil {
			return Answer{}, true, apierrors.NewBadRequest(err.Error())
		}
	}
	if c.sub.Part != nil && c.request.Path == "" {
		if claimed := verb != "patch" && len(data) > 0 && raw.Claims != nil && raw.Claims(data); !claimed {
			if !slices.Contains(verbsOf(c.Kind, c.sub), verb) {
				return Answer{}, true, c.errVerb(verb)
			}
			return Answer{}, false, nil
		}
	}
	if c.engine.store.Get(c.Key()) == nil {
		return Answer{}, true, c.errNotFound()
	}
	result, err := raw.Serve(kind.RawCall{
		Call: c.Call, Verb: verb, Path: strings.Trim(c.request.Path, "/"), Query: c.request.Query, Body: data,
		DryRun: len(dryRun) > 0,
	})
	switch {
	case err != nil:
		return Answer{}, true, err
	case result.Object != nil:
		object, err := c.present(result.Object)
		return Answer{Code: http.StatusOK, Object: object}, true, err
	case result.Write == nil:
		return Answer{Code: http.StatusNoContent, Stream: func(io.Writer) error { return nil }}, true, nil
	default:
		return Answer{Code: http.StatusOK, Stream: result.Write, MediaType: result.MediaType}, true, nil
	}
}
