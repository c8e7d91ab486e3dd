package webhook

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"go.uber.org/zap"
	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/match"
)

// call is one review for one admission webhook.
type call struct {
	*match.Request
	hook *hook
}

// newCall returns the call that a webhook gets for a write, or nil if it does not want one.
func newCall(h *hook, w *kind.Write) (*call, error) {
	as, err := h.criteria.Match(w)
	if as == nil {
		return nil, err
	}
	request, err := match.NewRequest(w, as)
	if err != nil {
		return nil, apierrors.NewInternalError(err)
	}
	switch met, err := request.Meets(h.conditions, nil); {
	case met:
		return &call{request, h}, nil
	case err != nil && !h.ignoresFailure():
		return nil, w.Forbidden(err)
	default:
		return nil, nil
	}
}

// send returns the webhook's response, or why there is none. Several calls of one write may be sent at once.
func (c *call) send() (*admissionv1.AdmissionResponse, error) {
	request := c.Review()
	request.UID = uuid.NewUUID()
	request.Object.Object, request.OldObject.Object = c.Object, c.Old
	version := reviewVersion(c.hook.AdmissionReviewVersions)
	review := admissionv1.AdmissionReview{
		TypeMeta: metav1.TypeMeta{APIVersion: admissionv1.GroupName + "/" + version, Kind: "AdmissionReview"},
		Request:  request,
	}
	var reply admissionv1.AdmissionReview
	target := endpoint{config: c.hook.ClientConfig, timeout: c.timeout(), maxBytes: maxResponseBytes}
	if err := target.post(c.Write.Context, c.Write.Cluster, &review, &reply); err != nil {
		if response := c.skipSimulated(err); response != nil {
			return response, nil
		}
		return nil, fmt.Errorf("failed to call webhook: %w", err)
	}
	if err := c.verifyResponse(&review, &reply); err != nil {
		return nil, fmt.Errorf("received invalid webhook response: %w", err)
	}
	return reply.Response, nil
}

// timeout is the webhook's own, or what is left of the request's in whole seconds, if that is less.
func (c *call) timeout() time.Duration {
	timeout := time.Duration(*c.hook.TimeoutSeconds) * time.Second
	if deadline, ok := c.Write.Context.Deadline(); ok {
		return min(timeout, time.Until(deadline).Truncate(time.Second)+time.Second)
	}
	return timeout
}

func (c *call) verifyResponse(review, reply *admissionv1.AdmissionReview) error {
	response := reply.Response
	if response == nil {
		return errors.New("webhook response was absent")
	}
	err := checkEnvelope(review.TypeMeta, reply.TypeMeta, review.Request.UID, response.UID)
	if err != nil || isLenient(review.TypeMeta) {
		return err
	}
	mutating, hasPatch, hasType := c.hook.ReinvocationPolicy != nil, len(response.Patch) > 0, response.PatchType != nil
	switch {
	case !mutating && hasPatch:
		return errors.New("validating webhook may not return response.patch")
	case !mutating && hasType:
		return errors.New("validating webhook may not return response.patchType")
	case hasPatch && !hasType:
		return errors.New("webhook returned response.patch but not response.patchType")
	case hasType && !hasPatch:
		return errors.New("webhook returned response.patchType but not response.patch")
	case hasType && *response.PatchType != admissionv1.PatchTypeJSONPatch:
		return fmt.Errorf("unsupported patch type %q", *response.PatchType)
	}
	return nil
}

// loggedKey finds the names of the webhooks whose ignored failure a server has logged.
type loggedKey struct{}

// failed applies the failure policy to a call that gave no usable response.
func (c *call) failed(cause error) error {
	// A write whose client has gone must not go on unadmitted.
	if !c.hook.ignoresFailure() || c.Write.Context.Err() != nil {
		return apierrors.NewInternalError(fmt.Errorf("failed calling webhook %q: %w", c.hook.Name, cause))
	}
	level := zap.WarnLevel
	logged := c.Write.Cluster.State(loggedKey{}, func() any { return new(sync.Map) }).(*sync.Map)
	if _, repeated := logged.LoadOrStore(c.hook.Name, nil); repeated { // some match every write of every controller
		level = zap.DebugLevel
	}
	// The cause stays out of the log: it can quote the response, which can quote a Secret.
	c.Write.Cluster.Settings().Log.Log(level, "a webhook failed, and its policy is to ignore that",
		zap.String("webhook", c.hook.Name))
	return nil
}

// denial passes on a response's warnings, and returns an error if it does not allow the write.
func (c *call) denial(response *admissionv1.AdmissionResponse) error {
	for _, warning := range response.Warnings {
		c.Write.Warn(warning)
	}
	if response.Allowed {
		return nil
	}
	status := *cmp.Or(response.Result, &metav1.Status{})
	explanation := " without explanation"
	if text := cmp.Or(status.Message, string(status.Reason)); text != "" {
		explanation = ": " + text
	}
	status.Message = fmt.Sprintf("admission webhook %q denied the request%s", c.hook.Name, explanation)
	status.Status = metav1.StatusFailure
	// net/http sends no code of more than three digits.
	if status.Code < http.StatusBadRequest || status.Code > 999 {
		status.Code = http.StatusBadRequest
	}
	return &apierrors.StatusError{ErrStatus: status}
}
