package webhook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

const conversionTimeout = 30 * time.Second

// Convert has a CRD's webhook turn objects into another version, in place and in one call.
// Of the metadata, the webhook can change only labels and annotations.
func Convert(ctx context.Context, cluster kind.Cluster, hook *apiextensionsv1.WebhookConversion, apiVersion string,
	objects ...*unstructured.Unstructured,
) error {
	from := objects[0].GroupVersionKind()
	if len(objects[0].Object) <= 2 {
		// The field manager converts a bare apiVersion and kind, which no webhook expects.
		objects[0].SetAPIVersion(apiVersion)
		return nil
	}
	results, err := requestConversion(ctx, cluster, hook, apiVersion, objects)
	if err != nil {
		return fmt.Errorf("conversion webhook for %v failed: %w", from, err)
	}
	for i, object := range objects {
		converted := &unstructured.Unstructured{}
		if err := cmp.Or(kind.Decode(results[i].Raw, converted), checkIdentity(converted, object, apiVersion)); err != nil {
			return fmt.Errorf("conversion webhook for %v returned invalid object: %w", from, err)
		}
		if err := takeLabelsAndAnnotations(object, converted); err != nil {
			return fmt.Errorf("conversion webhook for %v returned invalid metadata: %w", from, err)
		}
		delete(converted.Object, "metadata")
		if metadata, present := object.Object["metadata"]; present {
			converted.Object["metadata"] = metadata
		}
		object.Object = converted.Object
	}
	return nil
}

func requestConversion(ctx context.Context, cluster kind.Cluster, hook *apiextensionsv1.WebhookConversion, apiVersion string,
	objects []*unstructured.Unstructured,
) ([]runtime.RawExtension, error) {
	version := reviewVersion(hook.ConversionReviewVersions)
	review := apiextensionsv1.ConversionReview{
		TypeMeta: metav1.TypeMeta{APIVersion: apiextensionsv1.GroupName + "/" + version, Kind: "ConversionReview"},
		Request:  &apiextensionsv1.ConversionRequest{UID: uuid.NewUUID(), DesiredAPIVersion: apiVersion},
	}
	for _, object := range objects {
		review.Request.Objects = append(review.Request.Objects, runtime.RawExtension{Object: object})
	}
	target := endpoint{timeout: conversionTimeout, maxBytes: maxResponseBytes * len(objects), config: clientConfig{
		URL: hook.ClientConfig.URL, CABundle: hook.ClientConfig.CABundle,
		Service: (*admissionregistrationv1.ServiceReference)(hook.ClientConfig.Service),
	}}
	var reply apiextensionsv1.ConversionReview
	if err := target.post(ctx, cluster, &review, &reply); err != nil {
		return nil, err
	}
	response := reply.Response
	if response == nil {
		return nil, errors.New("no response provided")
	}
	if err := checkEnvelope(review.TypeMeta, reply.TypeMeta, review.Request.UID, response.UID); err != nil {
		return nil, err
	}
	if result := response.Result; result.Status != metav1.StatusSuccess {
		return nil, errors.New(cmp.Or(result.Message, fmt.Sprintf("response.result.status was '%s', not 'Success'", result.Status)))
	}
	if count := len(response.ConvertedObjects); count != len(objects) {
		return nil, fmt.Errorf("returned %d objects, expected %d", count, len(objects))
	}
	return response.ConvertedObjects, nil
}

func checkIdentity(converted, original *unstructured.Unstructured, apiVersion string) error {
	if received := converted.GetAPIVersion(); received != apiVersion {
		return fmt.Errorf("invalid groupVersion (expected %s, received %s)", apiVersion, received)
	}
	for _, fixed := range []struct{ name, was, is string }{
		{"kind", original.GetKind(), converted.GetKind()},
		{"name", original.GetName(), converted.GetName()},
		{"namespace", original.GetNamespace(), converted.GetNamespace()},
		{"UID", string(original.GetUID()), string(converted.GetUID())},
	} {
		if fixed.was != fixed.is {
			return fmt.Errorf("must have the same %s: %s != %s", fixed.name, fixed.was, fixed.is)
		}
	}
	return nil
}

func takeLabelsAndAnnotations(object, converted *unstructured.Unstructured) error {
	labels, _, labelsErr := unstructured.NestedNullCoercingStringMap(converted.Object, "metadata", "labels")
	annotations, _, annotationsErr := unstructured.NestedNullCoercingStringMap(converted.Object, "metadata", "annotations")
	if err := cmp.Or(labelsErr, annotationsErr); err != nil {
		return err
	}
	// What the client itself got wrong is for validation to report, as a 422.
	var errs field.ErrorList
	if !maps.Equal(labels, object.GetLabels()) {
		errs = metavalidation.ValidateLabels(labels, field.NewPath("metadata", "labels"))
		object.SetLabels(labels)
	}
	if !maps.Equal(annotations, object.GetAnnotations()) {
		errs = append(errs, apivalidation.ValidateAnnotations(annotations, field.NewPath("metadata", "annotations"))...)
		object.SetAnnotations(annotations)
	}
	return errs.ToAggregate()
}
