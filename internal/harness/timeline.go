package harness

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/mini-apiserver/mini-apiserver/internal/sysutil"
)

// Timeline returns the entries for a person to read. It leaves out the reads and heartbeats that went well.
func (r *record) Timeline() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	var out strings.Builder
	for _, e := range r.entries {
		if e.isNotable() {
			r.print(&out, e)
		}
	}
	return out.String()
}

// Summary is the timeline cut to what explains a failed test. Each user keeps its first and its latest entries, so
// a busy controller cannot crowd out the test. The built-in controllers keep only their latest changes to the
// objects that clients wrote.
func (r *record) Summary() string {
	const first, latest, latestBuiltIn = 15, 30, 8
	r.mu.Lock()
	defer r.mu.Unlock()
	written := map[string]bool{}
	byUser := map[string][]*entry{}
	hidden := 0
	for _, e := range r.entries {
		object := nameObject(withoutSubresource(e.Resource), e.Namespace, e.Name)
		switch {
		case !e.isNotable():
		case e.isFault():
			byUser[""] = append(byUser[""], e)
		case e.User == BuiltIn && !written[object]:
			hidden++
		default:
			written[object] = true
			byUser[e.User] = append(byUser[e.User], e)
		}
	}
	shown := map[*entry]bool{}
	for user, entries := range byUser {
		for i, e := range entries {
			if user == BuiltIn && i < len(entries)-latestBuiltIn {
				hidden++
			} else {
				shown[e] = i < first || i >= len(entries)-latest
			}
		}
	}
	text := r.printSome(shown)
	if hidden > 0 {
		text += fmt.Sprintf("(%d changes by the built-in controllers are left out)\n", hidden)
	}
	return text
}

// Excerpt is the timeline cut to the first faults, and to a few of the entries that matter: those around the first
// fault that hit a request, and the latest.
func (r *record) Excerpt(matters func(Entry) bool) string {
	const maxFaults, before, after, latest = 4, 1, 3, 2
	r.mu.Lock()
	defer r.mu.Unlock()
	shown, faults := map[*entry]bool{}, 0
	hit := -1 // how many of the others came before that fault
	var others []*entry
	for _, e := range r.entries {
		switch {
		case !e.isNotable(), e.note == goesOn:
		case e.isFault():
			faults++
			shown[e] = faults <= maxFaults
			if hit < 0 && e.User != "" {
				hit = len(others)
			}
		case matters(e.Entry):
			others = append(others, e)
		}
	}
	for i, e := range others {
		shown[e] = i >= hit-before && i < max(hit, 0)+after || i >= len(others)-latest
	}
	return r.printSome(shown)
}

// printSome prints the entries that are true in the map, and counts those that are false. It needs the lock.
func (r *record) printSome(shown map[*entry]bool) string {
	var out strings.Builder
	skipped := 0
	endGap := func() {
		if skipped > 0 {
			fmt.Fprintf(&out, "%9s  (%d left out)\n", "...", skipped)
		}
		skipped = 0
	}
	for _, e := range r.entries {
		if isShown, isListed := shown[e]; isShown {
			endGap()
			r.print(&out, e)
		} else if isListed {
			skipped++
		}
	}
	endGap()
	return out.String()
}

func (e *entry) isFault() bool {
	return e.kind == noteEntry || e.Fault != "" || e.cause != nil && e.cause.Fault != ""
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
	elapsed := e.Time.Sub(r.start).Round(time.Millisecond)
	if e.User == "" {
		fmt.Fprintf(out, "%9s  %s\n", elapsed, e.note)
		return
	}
	subject, outcome := e, e.note
	switch {
	case e.kind == changeEntry:
		outcome = fmt.Sprintf("=> %sd, version %s", e.Verb, e.ResourceVersion)
		if e.cause == nil {
			break
		}
		if withoutSubresource(e.cause.Resource) == e.Resource {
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
	fmt.Fprintf(out, "%9s  %s: %s %s %s\n", elapsed, e.writer(), subject.Verb,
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
		return sysutil.Printable(e.User)
	}
	return sysutil.Printable(e.User + " (" + e.Agent + ")")
}

func nameObject(resource, namespace, name string) string {
	if name == "" && namespace != "" {
		return sysutil.Printable(resource + " in " + namespace)
	}
	return sysutil.Printable(strings.TrimSpace(resource + " " + joinPath(namespace, name)))
}
