package pods

import (
	"errors"
	"fmt"
	"net/url"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mini-apiserver/mini-apiserver/internal/profile"
)

func readLogOptions(p profile.Profile, query url.Values, pod string) (*corev1.PodLogOptions, error) {
	options := &corev1.PodLogOptions{Container: query.Get("container")}
	var unreadable error
	read := func(name string, convert func(values *[]string) error) {
		if values := query[name]; len(values) > 0 {
			if err := convert(&values); err != nil {
				unreadable = errors.Join(unreadable, fmt.Errorf("%s: %w", name, err))
			}
		}
	}
	for name, to := range map[string]*bool{"follow": &options.Follow, "previous": &options.Previous, "timestamps": &options.Timestamps} {
		read(name, func(values *[]string) error { return runtime.Convert_Slice_string_To_bool(values, to, nil) })
	}
	for name, to := range map[string]**int64{"tailLines": &options.TailLines, "limitBytes": &options.LimitBytes, "sinceSeconds": &options.SinceSeconds} {
		read(name, func(values *[]string) error { return runtime.Convert_Slice_string_To_Pointer_int64(values, to, nil) })
	}
	read("sinceTime", func(values *[]string) error {
		return metav1.Convert_Slice_string_To_Pointer_v1_Time(values, &options.SinceTime, nil)
	})
	if unreadable != nil {
		return nil, apierrors.NewBadRequest(unreadable.Error())
	}

	var errs field.ErrorList
	atLeast := func(least int64, value *int64, name, detail string) {
		if value != nil && *value < least {
			errs = append(errs, field.Invalid(field.NewPath(name), *value, detail))
		}
	}
	atLeast(0, options.TailLines, "tailLines", "must be greater than or equal to 0")
	atLeast(1, options.LimitBytes, "limitBytes", "must be greater than 0")
	atLeast(1, options.SinceSeconds, "sinceSeconds", "must be greater than 0")
	if options.SinceSeconds != nil && options.SinceTime != nil {
		errs = append(errs, field.Forbidden(field.NewPath(""), "at most one of `sinceTime` or `sinceSeconds` may be specified"))
	}
	if query.Has("stream") && p.Enabled("PodLogStreamOption") { // PodLogsQuerySplitStreams is never on here
		errs = append(errs, field.Forbidden(field.NewPath("stream"), "may not be specified"))
	}
	if len(errs) > 0 {
		return nil, apierrors.NewInvalid(schema.GroupKind{Kind: "PodLogOptions"}, pod, errs)
	}
	return options, nil
}
