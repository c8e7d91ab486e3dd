package webhook

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
)

// CheckHandlers judges the handlers that stand in for Services.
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
	answer := &gathered{header: http.Header{}}
	p.handler.ServeHTTP(answer, request.Clone(request.Context()))
	if err := request.Context().Err(); err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: cmp.Or(answer.code, http.StatusOK), Header: answer.header, Body: io.NopCloser(&answer.Buffer)}, nil
}

// gathered is a handler's answer.
type gathered struct {
	bytes.Buffer
	header http.Header
	code   int
}

func (g *gathered) Header() http.Header  { return g.header }
func (g *gathered) WriteHeader(code int) { g.code = cmp.Or(g.code, code) }
