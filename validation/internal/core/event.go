package core

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

// Events have long been named after their subjects, whose names need not be DNS names.
func coreEventRules() rule.Set {
	return rule.For[*corev1.Event]{
		Name: rule.AnySegment, AnyFinalizer: true,
		Object: func(event *corev1.Event) field.ErrorList { return ValidateEvent(event, "reportingComponent") },
	}
}

// ValidateEvent asks more of an event that has an eventTime, which marks it as one of today's form.
func ValidateEvent(event *corev1.Event, controllerField string) (errs field.ErrorList) {
	isModern := !event.EventTime.IsZero()
	subject := event.InvolvedObject.Namespace
	isAtHome := subject == event.Namespace || subject == "" && event.Namespace == metav1.NamespaceDefault
	if isModern {
		isAtHome = isAtHome || subject != "" || event.Namespace == metav1.NamespaceSystem
	}
	if !isAtHome {
		errs = append(errs, field.Invalid(field.NewPath("involvedObject", "namespace"), subject, "does not match event.namespace"))
	}
	if !isModern {
		return errs
	}
	text := func(name, value string, isRequired bool, limit int) {
		if value == "" && isRequired {
			errs = append(errs, field.Required(field.NewPath(name), ""))
		} else if len(value) > limit {
			errs = append(errs, field.Invalid(field.NewPath(name), "", fmt.Sprintf("can have at most %d characters", limit)))
		}
	}
	if event.ReportingController == "" {
		errs = append(errs, field.Required(field.NewPath(controllerField), ""))
	}
	errs = append(errs, rule.Invalid(field.NewPath(controllerField), event.ReportingController, content.IsLabelKey(event.ReportingController)...)...)
	text("reportingInstance", event.ReportingInstance, true, 128)
	text("action", event.Action, true, 128)
	text("reason", event.Reason, true, 128)
	text("message", event.Message, false, 1024)
	return errs
}
