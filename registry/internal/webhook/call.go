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

// call is one question to one admission webhook.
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

// send returns the webhook's answer, or why there is none. Several calls of one write may be sent at once.
func (c *call) send() (*admissionv1.AdmissionResponse, error) {
	c.request.Object.Object, c.request.OldObject.Object = c.object, c.old
	review := admissionv1.AdmissionReview{
		TypeMeta: metav1.TypeMeta{APIVersion: admissionv1.GroupName + "/" + reviewVersion(c.hook.AdmissionReviewVersions), Kind: "AdmissionReview"},
		Request:  c.request,
	}
	var answer admissionv1.AdmissionReview
	timeout := time.Duration(*c.hook.TimeoutSeconds) * time.Second
	if err := post(c.write.Context, c.write.Cluster, c.hook.ClientConfig, timeout, &review, &answer); err != nil {
		return nil, fmt.Errorf("failed to call webhook: %w", err)
	}
	if err := c.checkAnswer(&review, &answer); err != nil {
		return nil, fmt.Errorf("received invalid webhook response: %w", err)
	}
	return answer.Response, nil
}

func (c *call) checkAnswer(review, answer *admissionv1.AdmissionReview) error {
	response := answer.Response
	if response == nil {
		return errors.New("webhook response was absent")
	}
	if err := checkEnvelope(review.TypeMeta, answer.TypeMeta, review.Request.UID, response.UID); err != nil || isLenient(review.TypeMeta) {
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

// failed applies the failure policy to a call that gave no usable answer.
func (c *call) failed(cause error) error {
	// A write whose client has gone must not go on unadmitted.
	if !c.hook.ignoresFailure() || c.write.Context.Err() != nil {
		return apierrors.NewInternalError(fmt.Errorf("failed calling webhook %q: %w", c.hook.Name, cause))
	}
	// The cause stays out of the log: it can quote the answer, and that the Secret under review.
	c.write.Cluster.Settings().Log.Warn("a webhook failed, and its policy is to ignore that", zap.String("webhook", c.hook.Name))
	return nil
}

// verdict passes on an answer's warnings, and returns its denial if it is one.
func (c *call) verdict(response *admissionv1.AdmissionResponse) error {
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
