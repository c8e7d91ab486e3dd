package harness

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

// Timeline returns the latest entries for a person to read. It leaves out the reads and heartbeats that went well.
func (r *record) Timeline(limit int) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	shown := slices.DeleteFunc(slices.Clone(r.entries), func(e *entry) bool { return !e.isNotable() })
	var out strings.Builder
	if earlier := len(shown) - limit; earlier > 0 {
		fmt.Fprintf(&out, "(%d earlier entries are left out)\n", earlier)
		shown = shown[earlier:]
	}
	for _, e := range shown {
		r.print(&out, e)
	}
	return out.String()
}

func (e *entry) isNotable() bool {
	switch {
	case e.kind == noteEntry:
		return true
	case e.kind == changeEntry:
		return !e.isHeartbeat() || e.cause != nil && e.cause.Fault != ""
	case e.changed: // it is shown by its changes
		return false
	case e.Fault != "":
		return !e.Fault.isForWatches()
	default:
		return e.User != BuiltIn && (isWrite(e.Verb) || e.Code >= http.StatusBadRequest)
	}
}

// print needs the lock.
func (r *record) print(out *strings.Builder, e *entry) {
	const maxDiffLines = 12
	subject, outcome := e, e.note
	switch {
	case e.kind == changeEntry:
		outcome = fmt.Sprintf("=> %sd, version %s", e.Verb, e.ResourceVersion)
		if e.cause == nil {
			break
		}
		if plural, _, _ := strings.Cut(e.cause.Resource, "/"); plural == e.Resource {
			subject = e.cause // its verb and subresource are those in the client's code
		}
		outcome += faultNote(e.cause.Fault)
	case e.kind == noteEntry:
	case e.Code == 0:
		outcome = "=> no response yet" + faultNote(e.Fault)
	case e.Code < http.StatusBadRequest && isWrite(e.Verb):
		outcome = fmt.Sprintf("=> %d, no change", e.Code) + faultNote(e.Fault)
	default:
		outcome = fmt.Sprintf("=> %d %s", e.Code, http.StatusText(e.Code)) + faultNote(e.Fault)
	}
	fmt.Fprintf(out, "%9s  %s: %s %s %s\n", e.Time.Sub(r.start).Round(time.Millisecond), e.writer(), subject.Verb,
		nameObject(subject.Resource, e.Namespace, e.Name), outcome)

	diff := e.diff()
	if more := len(diff) - maxDiffLines; more > 0 {
		diff = append(diff[:maxDiffLines], fmt.Sprintf("and %d more", more))
	}
	for _, line := range diff {
		fmt.Fprintf(out, "%14s %s\n", "", line)
	}
}

func faultNote(effect Effect) string {
	if effect == "" {
		return ""
	}
	return "  [FAULT: " + string(effect) + "]"
}

func (e *entry) writer() string {
	if e.Agent == "" {
		return printable(e.User)
	}
	return printable(e.User + " (" + e.Agent + ")")
}

func nameObject(resource, namespace, name string) string {
	if name == "" && namespace != "" {
		return printable(resource + " in " + namespace)
	}
	return printable(strings.TrimSpace(resource + " " + joinPath(namespace, name)))
}
