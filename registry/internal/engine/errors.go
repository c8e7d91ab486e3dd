package engine

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mini-apiserver/mini-apiserver/storage"
)

func statusError(code int32, reason metav1.StatusReason, format string, args ...any) *apierrors.StatusError {
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure, Code: code, Reason: reason, Message: fmt.Sprintf(format, args...),
	}}
}

// ErrNoSuchPath is the response to a request for something that is not served.
func ErrNoSuchPath() error {
	return statusError(http.StatusNotFound, metav1.StatusReasonNotFound, "the server could not find the requested resource")
}

func errMediaType(got string, accepted string) error {
	return statusError(http.StatusUnsupportedMediaType, metav1.StatusReasonUnsupportedMediaType,
		"the body of the request was in an unknown format (%q) - accepted media types include: %s", got, accepted)
}

func errOptions(optionsKind string, errs field.ErrorList) error {
	if len(errs) == 0 {
		return nil
	}
	return apierrors.NewInvalid(schema.GroupKind{Group: metav1.GroupName, Kind: optionsKind}, "", errs)
}

func errTooNew(wanted, current int64) error {
	err := apierrors.NewTimeoutError(fmt.Sprintf("Too large resource version: %d, current: %d", wanted, current), 1)
	err.ErrStatus.Details.Causes = []metav1.StatusCause{
		{Type: metav1.CauseTypeResourceVersionTooLarge, Message: "Too large resource version"},
	}
	return err
}

func errTooOld(wanted int64) *apierrors.StatusError {
	return apierrors.NewResourceExpired(fmt.Sprintf("too old resource version: %d", wanted))
}

func (c *call) errNotFound() error { return apierrors.NewNotFound(c.Kind.GroupResource(), c.Name) }

func (c *call) errConflict(format string, args ...any) error {
	return apierrors.NewConflict(c.Kind.GroupResource(), c.Name, fmt.Errorf(format, args...))
}

func (c *call) errStale() error {
	return c.errConflict("the object has been modified; please apply your changes to the latest version and try again")
}

// storageError returns the API's word for a backend's failure.
func storageError(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, storage.ErrTooLarge):
		return apierrors.NewRequestEntityTooLargeError(err.Error())
	case errors.Is(err, storage.ErrNoSpace):
		return statusError(http.StatusInsufficientStorage, metav1.StatusReasonInternalError, "%v", err)
	case errors.Is(err, storage.ErrUnknownOutcome):
		// No Retry-After: clients would repeat a write that may have happened.
		return apierrors.NewTimeoutError(err.Error(), 0)
	case errors.Is(err, storage.ErrUnavailable):
		return apierrors.NewServiceUnavailable(err.Error())
	default:
		return apierrors.NewInternalError(err)
	}
}

// errPrecondition names the object by its kind, where other conflicts use its resource, as a real server does.
func (c *call) errPrecondition(what, wanted, actual string) error {
	return apierrors.NewConflict(schema.GroupResource{Group: c.Kind.GVK.Group, Resource: c.Kind.GVK.Kind}, c.Name,
		fmt.Errorf("the %s in the precondition (%s) does not match the %[1]s in record (%[3]s)", what, wanted, actual))
}

func (c *call) errVerb(verb string) error {
	if c.Kind.Custom != nil {
		return apierrors.NewMethodNotSupported(c.Kind.GroupResource(), verb)
	}
	return statusError(http.StatusMethodNotAllowed, metav1.StatusReasonMethodNotAllowed,
		"the server does not allow this method on the requested resource: %s is not supported at this path of %s", verb, c.Kind.Plural)
}

// withoutValues cuts from a library's error the values that it quotes, which may be a Secret's.
func withoutValues(err error) error {
	if status := apierrors.APIStatus(nil); errors.As(err, &status) {
		return err
	}
	lines := strings.Split(err.Error(), "\n")
	for i := range lines {
		for _, lead := range []string{", got ", ", value: "} {
			lines[i], _, _ = strings.Cut(lines[i], lead)
		}
	}
	return errors.New(strings.Join(lines, "\n"))
}
