package api

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"os"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/conversion"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/mini-apiserver/mini-apiserver/registry"
)

// queryParser is the form of apimachinery's conversions from a query to options.
type queryParser[O any] func(*url.Values, *O, conversion.Scope) error

func parseQuery[O any](query url.Values, parse queryParser[O]) (options O, err error) {
	if err := parse(&query, &options, nil); err != nil {
		return options, apierrors.NewBadRequest(fmt.Sprintf("a query parameter is malformed: %v", err))
	}
	return options, nil
}

func (x *exchange) listOptions() (metav1.ListOptions, error) {
	options, err := parseQuery(x.route.Query, metav1.Convert_url_Values_To_v1_ListOptions)
	options.Watch = x.route.Verb == "watch"
	return options, err
}

// deleteOptions come from the body if there is one, and otherwise from the query.
func (x *exchange) deleteOptions(body registry.Body) (metav1.DeleteOptions, error) {
	inQuery, err := parseQuery(x.route.Query, metav1.Convert_url_Values_To_v1_DeleteOptions)
	if err != nil || len(body.Data) == 0 {
		return inQuery, err
	}
	options, err := body.DeleteOptions()
	if options.DryRun == nil {
		options.DryRun = inQuery.DryRun // a real server overlooks this one, and deletes
	}
	return options, err
}

// withBody reads the request's body, and works on it once there is room.
func withBody[T any](x *exchange, work func(registry.Body) (T, error)) (none T, err error) {
	body, err := readBody(x.w, x.r)
	if err != nil {
		return none, err
	}
	release, err := x.Bodies.Reserve(x.r.Context(), int64(len(body.Data)))
	if err != nil {
		return none, err
	}
	defer release()
	return work(body)
}

func readBody(w http.ResponseWriter, r *http.Request) (registry.Body, error) {
	// Room is made for what the client announces only up to a point: it may never send that much.
	const trustedLength = 256 << 10
	data := bytes.NewBuffer(make([]byte, 0, min(max(r.ContentLength, 0), trustedLength)+bytes.MinRead))
	if _, err := data.ReadFrom(http.MaxBytesReader(w, r.Body, registry.MaxBodyBytes)); err != nil {
		if tooLarge := (*http.MaxBytesError)(nil); errors.As(err, &tooLarge) {
			return registry.Body{}, apierrors.NewRequestEntityTooLargeError(fmt.Sprintf("limit is %d", registry.MaxBodyBytes))
		}
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return registry.Body{}, apierrors.NewTimeoutError("the body did not arrive in time", 0)
		}
		return registry.Body{}, apierrors.NewBadRequest(fmt.Sprintf("the body could not be read: %v", err))
	}
	return registry.Body{Data: data.Bytes(), MediaType: mediaTypeOf(r)}, nil
}

func mediaTypeOf(r *http.Request) string {
	header := r.Header.Get("Content-Type")
	if header == runtime.ContentTypeJSON {
		return header
	}
	bare, _, _ := mime.ParseMediaType(header)
	return cmp.Or(bare, header)
}
