package webhook

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
)

// CheckHandlers validates the handlers that stand in for Services.
func CheckHandlers(handlers map[string]http.Handler) error {
	for service, handler := range handlers {
		if !isServiceName(service) {
			return fmt.Errorf("the webhook service %q is not NAMESPACE/NAME", service)
		}
		if handler == nil {
			return fmt.Errorf("the handler of the webhook service %q is nil", service)
		}
	}
	return nil
}

// inProcess is a transport that calls a handler. A handler that overruns its time is waited for, and then fails the call.
type inProcess struct{ handler http.Handler }

func (p inProcess) RoundTrip(request *http.Request) (_ *http.Response, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("its handler panicked: %v", cause)
		}
	}()
	recorded := &recorder{header: http.Header{}}
	p.handler.ServeHTTP(recorded, request.Clone(request.Context()))
	if err := request.Context().Err(); err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: cmp.Or(recorded.code, http.StatusOK), Header: recorded.header, Body: io.NopCloser(&recorded.Buffer)}, nil
}

// recorder keeps a handler's response. That of httptest would bring package testing into the binary.
type recorder struct {
	bytes.Buffer
	header http.Header
	code   int
}

func (r *recorder) Header() http.Header  { return r.header }
func (r *recorder) WriteHeader(code int) { r.code = cmp.Or(r.code, code) }
