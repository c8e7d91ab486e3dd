package webhook

import (
	"cmp"
	"sync"

	admissionv1 "k8s.io/api/admission/v1"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

// Validating returns the plugin that calls validating webhooks, all at once.
func Validating() kind.Plugin {
	return kind.Plugin{Name: "ValidatingAdmissionWebhook", Validate: validate, Connects: true}
}

func validate(w *kind.Write) error {
	hooks, err := hooksFor(w, storedValidating)
	if len(hooks) == 0 {
		return err
	}
	var calls []*call
	for _, h := range hooks {
		c, err := newCall(h, w)
		if err != nil {
			return err
		}
		if c != nil {
			calls = append(calls, c)
		}
	}

	responses, failures := make([]*admissionv1.AdmissionResponse, len(calls)), make([]error, len(calls))
	var sending sync.WaitGroup
	for i, c := range calls {
		sending.Go(func() { responses[i], failures[i] = c.send() })
	}
	sending.Wait()

	var firstErr error
	for i, c := range calls {
		if failures[i] != nil {
			firstErr = cmp.Or(firstErr, c.failed(failures[i]))
		} else {
			firstErr = cmp.Or(firstErr, c.denial(responses[i]))
		}
	}
	return firstErr
}
