// Package events validates the Event of events.k8s.io. As in Kubernetes, its errors name most fields as core/v1 does.
package events

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mini-apiserver/mini-apiserver/validation/internal/core"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

// Rules returns the rules of the API group's kinds.
func Rules() []rule.Set {
	return []rule.Set{eventRules()}
}

func eventRules() rule.Set {
	return rule.For[*eventsv1.Event]{
		Name: rule.AnySegment,
		Object: func(e *eventsv1.Event) field.ErrorList {
			return core.ValidateEvent(&corev1.Event{
				ObjectMeta: e.ObjectMeta, InvolvedObject: e.Regarding, EventTime: e.EventTime,
				ReportingController: e.ReportingController, ReportingInstance: e.ReportingInstance,
				Action: e.Action, Reason: e.Reason, Message: e.Note,
			}, "reportingController")
		},
		// An event that was made through core/v1 need not meet these, so they cannot be in the schema.
		Create: validateCreate,
		Update: validateUpdate,
	}
}

func validateCreate(event *eventsv1.Event) field.ErrorList {
	errs := validateSeries(event.Series)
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

func validateSeries(series *eventsv1.EventSeries) (errs field.ErrorList) {
	if series != nil && series.Count < 2 {
		errs = append(errs, field.Invalid(field.NewPath("series", "count"), series.Count, "should be at least 2"))
	}
	if series != nil && series.LastObservedTime.IsZero() {
		errs = append(errs, field.Required(field.NewPath("series", "lastObservedTime"), ""))
	}
	return errs
}

// validateUpdate lets only the series and the metadata change.
func validateUpdate(e, old *eventsv1.Event) (errs field.ErrorList) {
	if !equality.Semantic.DeepEqual(e.Series, old.Series) {
		errs = validateSeries(e.Series)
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
