package core

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/validate/content"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

// As in Kubernetes, the faults of both APIs name most fields as core/v1 does.

// Events have long been named after their subjects, whose names need not be DNS names.
func coreEventRules() rule.Set {
	return rule.For[*corev1.Event]{
		Name: rule.AnySegment, AnyFinalizer: true,
		Object: func(event *corev1.Event) field.ErrorList { return checkEvent(event, "reportingComponent") },
	}
}

func groupEventRules() rule.Set {
	return rule.For[*eventsv1.Event]{
		Name: rule.AnySegment,
		Object: func(e *eventsv1.Event) field.ErrorList {
			return checkEvent(&corev1.Event{
				ObjectMeta: e.ObjectMeta, InvolvedObject: e.Regarding, EventTime: e.EventTime,
				ReportingController: e.ReportingController, ReportingInstance: e.ReportingInstance,
				Action: e.Action, Reason: e.Reason, Message: e.Note,
			}, "reportingController")
		},
		// An event that was made through core/v1 need not meet these, so they cannot be in the schema.
		Create: checkNewGroupEvent,
		Update: checkGroupEventUpdate,
	}
}

// checkEvent asks more of an event that has an eventTime, which marks it as one of today's form.
func checkEvent(event *corev1.Event, controllerField string) (errs field.ErrorList) {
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

func checkNewGroupEvent(event *eventsv1.Event) field.ErrorList {
	errs := checkSeries(event.Series)
	if event.Name != "" {
		errs = append(errs, rule.Invalid(field.NewPath("metadata", "name"), event.Name, validation.IsDNS1123Subdomain(event.Name)...)...)
	}
	if prefix := event.GenerateName; prefix != "" {
		errs = append(errs, rule.Invalid(field.NewPath("metadata", "generateName"), prefix, apivalidation.NameIsDNSSubdomain(prefix, true)...)...)
	}
	if event.EventTime.IsZero() {
		errs = append(errs, field.Required(field.NewPath("eventTime"), ""))
	}
	if event.Type != corev1.EventTypeNormal && event.Type != corev1.EventTypeWarning {
		errs = append(errs, field.Invalid(field.NewPath("type"), event.Type, "must be Normal or Warning"))
	}
	unset := func(name string, isUnset bool) {
		if !isUnset {
			errs = append(errs, field.Invalid(field.NewPath(name), "", "needs to be unset"))
		}
	}
	unset("firstTimestamp", event.DeprecatedFirstTimestamp.IsZero())
	unset("lastTimestamp", event.DeprecatedLastTimestamp.IsZero())
	unset("count", event.DeprecatedCount == 0)
	unset("source", event.DeprecatedSource == corev1.EventSource{})
	return errs
}

func checkSeries(series *eventsv1.EventSeries) (errs field.ErrorList) {
	if series != nil && series.Count < 2 {
		errs = append(errs, field.Invalid(field.NewPath("series", "count"), series.Count, "should be at least 2"))
	}
	if series != nil && series.LastObservedTime.IsZero() {
		errs = append(errs, field.Required(field.NewPath("series", "lastObservedTime"), ""))
	}
	return errs
}

// checkGroupEventUpdate lets only the series and the metadata change.
func checkGroupEventUpdate(e, old *eventsv1.Event) (errs field.ErrorList) {
	if !equality.Semantic.DeepEqual(e.Series, old.Series) {
		errs = checkSeries(e.Series)
	}
	fixed := func(name string, value, old any) field.ErrorList {
		return rule.Immutable(value, old, field.NewPath(name))
	}
	// Protobuf can carry more digits than are stored.
	stored := func(t metav1.MicroTime) metav1.MicroTime { return metav1.NewMicroTime(t.Truncate(time.Microsecond)) }
	return slices.Concat(errs,
		fixed("involvedObject", e.Regarding, old.Regarding),
		fixed("related", e.Related, old.Related),
		fixed("type", e.Type, old.Type),
		fixed("reason", e.Reason, old.Reason),
		fixed("action", e.Action, old.Action),
		fixed("message", e.Note, old.Note),
		fixed("eventTime", stored(e.EventTime), stored(old.EventTime)),
		fixed("reportingController", e.ReportingController, old.ReportingController),
		fixed("reportingInstance", e.ReportingInstance, old.ReportingInstance),
		fixed("source", e.DeprecatedSource, old.DeprecatedSource),
		fixed("count", e.DeprecatedCount, old.DeprecatedCount),
		fixed("firstTimestamp", e.DeprecatedFirstTimestamp, old.DeprecatedFirstTimestamp),
		fixed("lastTimestamp", e.DeprecatedLastTimestamp, old.DeprecatedLastTimestamp),
	)
}
