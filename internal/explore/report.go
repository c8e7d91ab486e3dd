package explore

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/mini-apiserver/mini-apiserver/storage"
)

// Report is the outcome of an exploration. Its JSON is that of `explore -o json`.
type Report struct {
	// Steps describes the scenario's writes. The first is step 1.
	Steps []string `json:"steps"`
	// Findings has those that may be intended last.
	Findings []*Finding `json:"findings"`
	NotTried []Skipped  `json:"notTried"`
	Passed   []string   `json:"passed"`
	Planned  int        `json:"planned"`
	Tried    int        `json:"tried"`
	// Seconds is the whole time, and PlanSeconds the part after the undisturbed runs.
	Seconds     float64 `json:"seconds"`
	PlanSeconds float64 `json:"planSeconds"`

	keepHint string
}

// Finding is a wrong outcome, with the first plan that led to it.
type Finding struct {
	Plan            string   `json:"plan"`
	Kind            Kind     `json:"kind"`
	Step            int      `json:"step"`
	StepDescription string   `json:"stepDescription"`
	Fault           string   `json:"fault"`
	Differences     []string `json:"differences"`
	// Writes are the lines of the timeline that bear on the differences.
	Writes []string `json:"writes"`
	// SameEffect names the other plans that led to the same differences.
	SameEffect []string `json:"sameEffect,omitempty"`
	Replay     string   `json:"replay"`
	// Silence is set for a finding that may be intended.
	Silence string `json:"silence,omitempty"`
	// state is the cluster as the plan left it.
	state storage.Snapshot
}

// Skipped is the plans that were not tried for one reason.
type Skipped struct {
	Reason string   `json:"reason"`
	Plans  []string `json:"plans"`
}

// String returns the whole report for a person to read.
func (r *Report) String() string {
	var out strings.Builder
	for _, f := range r.Findings {
		fmt.Fprintf(&out, "%s\n", f)
	}
	if len(r.Findings) > 0 {
		fmt.Fprintf(&out, "To leave the cluster of a replay up, %s.\n", r.keepHint)
	}
	return out.String() + r.Summary()
}

// Summary says what was tried and what was not.
func (r *Report) Summary() string {
	var out strings.Builder
	for _, skipped := range r.NotTried {
		fmt.Fprintf(&out, "not tried: %s\n", skipped.Reason)
		if len(skipped.Plans) > 0 {
			fmt.Fprintf(&out, "  %s: %s\n", count(len(skipped.Plans), "plan"), some(skipped.Plans, 3, ", "))
		}
	}
	fmt.Fprintf(&out, "%s; tried %d of %s for %s in %.1fs", count(len(r.Findings), "finding"),
		r.Tried, count(r.Planned, "plan"), count(len(r.Steps), "step"), r.Seconds)
	if r.Tried > 0 {
		fmt.Fprintf(&out, " (%.1f plans a second)", float64(r.Tried)/r.PlanSeconds)
	}
	return out.String() + "\n"
}

func (f *Finding) title() string {
	return fmt.Sprintf("step %d (%s): %s", f.Step, f.StepDescription, f.Fault)
}

func (f *Finding) String() string {
	const maxDifferences = 8
	var out strings.Builder
	heading := map[Kind]string{Drift: "DRIFT", Fresh: "HISTORY"}[f.Kind]
	fmt.Fprintf(&out, "%s %s\n", cmp.Or(heading, "FAIL"), f.title())
	fmt.Fprintf(&out, "  %s\n", strings.ReplaceAll(some(f.Differences, maxDifferences, "\n"), "\n", "\n  "))
	for _, line := range f.Writes {
		fmt.Fprintf(&out, "  %s\n", line)
	}
	if len(f.SameEffect) > 0 {
		fmt.Fprintf(&out, "  the same effect: %s\n", some(f.SameEffect, 4, ", "))
	}
	fmt.Fprintf(&out, "  replay: %s\n", f.Replay)
	if f.Silence != "" {
		fmt.Fprintf(&out, "  if this is intended, add: %s\n", f.Silence)
	}
	return out.String()
}

// some joins the first items, and counts the rest.
func some(items []string, limit int, separator string) string {
	if len(items) <= limit {
		return strings.Join(items, separator)
	}
	return fmt.Sprintf("%s%sand %d more", strings.Join(items[:limit], separator), separator, len(items)-limit)
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
