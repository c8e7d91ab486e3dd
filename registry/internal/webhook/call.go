package webhook

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"time"

	"go.uber.org/zap"
	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

// call is one review for one admission webhook.
type call struct {
	hook  *hook
	write *kind.Write
	// as is the kind in which the webhook sees the objects. It is nil for the body of a subresource, such as a Scale.
	as          *kind.Kind
	object, old kind.Object
	request     *admissionv1.AdmissionRequest
}

func newCall(h *hook, w *kind.Write, as *kind.Kind) (*call, error) {
	sent := w.Kind.GVK
	if w.Object != nil {
		sent = w.Object.GetObjectKind().GroupVersionKind()
	}
	c, shown := &call{hook: h, write: w}, sent
	if sent == w.Kind.GVK {
		c.as, shown = as, as.GVK
	}
	c.request = &admissionv1.AdmissionRequest{
		UID:                uuid.NewUUID(),
		Kind:               metav1.GroupVersionKind(shown),
		Resource:           metav1.GroupVersionResource(as.Resource()),
		SubResource:        w.Subresource,
		RequestKind:        new(metav1.GroupVersionKind(sent)),
		RequestResource:    new(metav1.GroupVersionResource(w.Kind.Resource())),
		RequestSubResource: w.Subresource,
		Name:               w.Name,
		Namespace:          namespaceOf(w),
		Operation:          w.Operation,
		UserInfo:           w.User,
		DryRun:             new(w.DryRun),
	}
	if w.OfCollection {
		c.request.Name = ""
	}
	var objectErr, oldErr error
	c.object, objectErr = c.show(w.Object)
	c.old, oldErr = c.show(w.Old)
	c.request.Options.Object = withKind(w.Options)
	return c, cmp.Or(objectErr, oldErr)
}

// converts reports that the webhook asked for another version than the client used.
func (c *call) converts() bool { return c.as != nil && c.as != c.write.Kind }

func (c *call) show(object kind.Object) (kind.Object, error) {
	if object == nil || !c.converts() {
		return object, nil
	}
	return c.write.Cluster.Convert(c.write.Context, object, c.write.Kind, c.as)
}

func withKind(options runtime.Object) runtime.Object {
	options = options.DeepCopyObject()
	options.GetObjectKind().SetGroupVersionKind(metav1.SchemeGroupVersion.WithKind(reflect.TypeOf(options).Elem().Name()))
	return options
}

// send returns the webhook's response, or why there is none. Several calls of one write may be sent at once.
func (c *call) send() (*admissionv1.AdmissionResponse, error) {
	c.request.Object.Object, c.request.OldObject.Object = c.object, c.old
	version := reviewVersion(c.hook.AdmissionReviewVersions)
	review := admissionv1.AdmissionReview{
		TypeMeta: metav1.TypeMeta{APIVersion: admissionv1.GroupName + "/" + version, Kind: "AdmissionReview"},
		Request:  c.request,
	}
	var reply admissionv1.AdmissionReview
	target := endpoint{config: c.hook.ClientConfig, timeout: c.timeout(), maxBytes: maxResponseBytes}
	if err := target.post(c.write.Context, c.write.Cluster, &review, &reply); err != nil {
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
	if deadline, ok := c.write.Context.Deadline(); ok {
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

// failed applies the failure policy to a call that gave no usable response.
func (c *call) failed(cause error) error {
	// A write whose client has gone must not go on unadmitted.
	if !c.hook.ignoresFailure() || c.write.Context.Err() != nil {
		return apierrors.NewInternalError(fmt.Errorf("failed calling webhook %q: %w", c.hook.Name, cause))
	}
	// The cause stays out of the log: it can quote the response, which can quote a Secret.
	c.write.Cluster.Settings().Log.Warn("a webhook failed, and its policy is to ignore that", zap.String("webhook", c.hook.Name))
	return nil
}

// denial passes on a response's warnings, and returns an error if it does not allow the write.
func (c *call) denial(response *admissionv1.AdmissionResponse) error {
	for _, warning := range response.Warnings {
		c.write.Warn(warning)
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
