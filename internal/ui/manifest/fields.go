package manifest

import (
	"cmp"
	"encoding/json"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// A [Summary] is kept with its change, so these bound its memory.
const (
	maxFields     = 6
	maxPathBytes  = 120
	maxValueBytes = 64
)

// Summary is a change in brief.
type Summary struct {
	// Fields are the most telling of those that changed, and More counts the others.
	Fields []Field `json:"fields"`
	More   int     `json:"more"`
	// Heartbeat marks a change that only shows its writer to be alive.
	Heartbeat bool `json:"heartbeat"`
}

// Field is a changed value. One that is absent is empty.
type Field struct {
	Path   string `json:"path"`
	Before string `json:"before"`
	After  string `json:"after"`
}

// The ranks of fields, from the most telling.
const (
	rankIntent = iota
	rankPhase
	rankStatus
	rankBookkeeping
	rankHeartbeat
)

func (f Field) rank() int {
	endsIn := func(suffixes ...string) bool {
		return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(f.Path, suffix) })
	}
	switch {
	case endsIn(".lastHeartbeatTime", ".renewTime", "control-plane.alpha.kubernetes.io/leader"):
		return rankHeartbeat
	case endsIn("metadata.generation", ".observedGeneration",
		".lastTransitionTime", ".lastUpdateTime", ".lastProbeTime",
		"/last-applied-configuration", "/last-change-trigger-time", ".deletionGracePeriodSeconds"):
		return rankBookkeeping
	case f.Path == "status.phase", strings.HasPrefix(f.Path, "status.") && endsIn(".reason", "].status"):
		return rankPhase
	case strings.HasPrefix(f.Path, "status.") && endsIn("At", "Time", "ID"):
		return rankBookkeeping
	case strings.HasPrefix(f.Path, "status."):
		return rankStatus
	default:
		return rankIntent
	}
}

// IsBookkeeping reports a field that changes because others do.
func (f Field) IsBookkeeping() bool { return f.rank() >= rankBookkeeping }

// Summarize says which fields differ between two manifests.
func Summarize(old, current Manifest) Summary {
	fields := appendChanges(nil, "", old.tree, current.tree)
	slices.SortStableFunc(fields, func(a, b Field) int { return cmp.Compare(a.rank(), b.rank()) })
	summary := Summary{Fields: make([]Field, min(len(fields), maxFields))}
	summary.More = len(fields) - copy(summary.Fields, fields)
	summary.Heartbeat = len(fields) > 0 && fields[0].rank() == rankHeartbeat
	return summary
}

func appendChanges(fields []Field, path string, before, after any) []Field {
	if reflect.DeepEqual(before, after) {
		return fields
	}
	old, oldIsNested := children(before)
	current, isNested := children(after)
	if !oldIsNested || !isNested || len(old)+len(current) == 0 {
		return append(fields, Field{shortPath(path), brief(before), brief(after)})
	}
	for _, step := range sets.List(sets.KeySet(old).Union(sets.KeySet(current))) {
		fields = appendChanges(fields, path+step, old[step], current[step])
	}
	return fields
}

func shortPath(path string) string { return Shorten(strings.TrimPrefix(path, "."), maxPathBytes) }

// SameField reports whether two stored objects agree at the path of a [Field], in their whole and real values.
func SameField(one, other []byte, path string) bool {
	return reflect.DeepEqual(appendValues(nil, "", decode(one), path), appendValues(nil, "", decode(other), path))
}

// appendValues may find several, since keys can hold dots and a path can be cut short.
func appendValues(values []any, path string, value any, wanted string) []any {
	switch short := shortPath(path); {
	case short == wanted:
		return append(values, value)
	case !strings.HasPrefix(wanted, short):
		return values
	}
	steps, _ := children(value)
	for _, step := range sets.List(sets.KeySet(steps)) {
		values = appendValues(values, path+step, steps[step], wanted)
	}
	return values
}

// children returns what a value holds, by the step to it in a path. A list of scalars counts as one value.
func children(value any) (steps map[string]any, isNested bool) {
	steps = map[string]any{}
	switch value := value.(type) {
	case nil:
	case map[string]any:
		for name, child := range value {
			steps["."+name] = child
		}
	case []any:
		for i, item := range value {
			if asMap(item) == nil {
				return nil, false
			}
			text := func(field string) string {
				text, _ := asMap(item)[field].(string)
				return text
			}
			taint := strings.Trim(text("key")+":"+text("effect"), ":")
			step := "[" + cmp.Or(text("name"), text("type"), taint) + "]"
			if step == "[]" || steps[step] != nil {
				step = "[" + strconv.Itoa(i) + "]"
			}
			steps[step] = item
		}
	default:
		return nil, false
	}
	return steps, true
}

func brief(value any) string {
	if text, isText := value.(string); value == nil || isText && text != "" {
		return Shorten(text, maxValueBytes)
	}
	encoded, _ := json.Marshal(value) // it was JSON before
	return Shorten(string(encoded), maxValueBytes)
}
