package check

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mini-apiserver/mini-apiserver/internal/cluster/manifests"
)

// finding is one thing that is wrong in one rehearsal.
type finding struct {
	entry   *entry
	line    int
	message string
	warning bool
	// refusal says that the cluster did not take the object.
	refusal bool
}

// Severity is "problem" or "warning".
type Severity string

// The severities.
const (
	Problem Severity = "problem"
	Warning Severity = "warning"
)

// Object names a document.
type Object struct {
	File      string `json:"file"`
	Line      int    `json:"line"`
	Kind      string `json:"kind,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
}

// Finding is one thing that is wrong. Its line is that of the field, where one is known.
type Finding struct {
	Object
	Severity Severity `json:"severity"`
	Message  string   `json:"message"`
	// Releases are those in which it is wrong.
	Releases []string `json:"releases"`
	// With marks a fault of what the cluster has already. It is a problem only if it left the check incomplete.
	With bool `json:"with,omitempty"`

	// index is the document's among those of With and Checked.
	index int
}

// Report is the outcome of a check.
type Report struct {
	Releases []string `json:"releases"`
	// Objects, Problems and Warnings count the checked files alone.
	Objects  int       `json:"objects"`
	Problems int       `json:"problems"`
	Warnings int       `json:"warnings"`
	Findings []Finding `json:"findings"`
	// NotChecked says what only another server could tell.
	NotChecked []string `json:"notChecked,omitempty"`
	// Incomplete is set if some of With was refused, so that the other findings cannot be trusted.
	Incomplete bool `json:"incomplete,omitempty"`

	// checked holds the checked objects, by the index of their findings.
	checked map[int]Object
}

// newReport merges the findings of all releases, each once, in the order of the files.
func newReport(options Options, rehearsals []*rehearsal) *Report {
	report := &Report{Objects: len(options.Checked), Findings: []Finding{}, checked: map[int]Object{}}
	indexes := map[*manifests.Document]int{}
	for i, e := range rehearsals[0].entries {
		indexes[e.Document] = i
		if !e.with {
			report.checked[i] = e.object(e.Line(""))
		}
	}
	type identity struct {
		index   int
		message string
	}
	places := map[identity]int{}
	redact := newRedactor(slices.Concat(options.With, options.Checked))
	for _, r := range rehearsals {
		report.Releases = append(report.Releases, r.release)
		for _, f := range r.findings {
			id := identity{indexes[f.entry.Document], redact(f)}
			if _, known := places[id]; !known {
				places[id] = len(report.Findings)
				report.Findings = append(report.Findings, Finding{
					Object: f.entry.object(f.line), Severity: f.severity(options.Strict), Message: id.message, With: f.entry.with, index: id.index,
				})
			}
			if merged := &report.Findings[places[id]]; !slices.Contains(merged.Releases, r.release) {
				merged.Releases = append(merged.Releases, r.release)
			}
		}
	}
	report.NotChecked = rehearsals[0].notChecked()
	slices.SortStableFunc(report.Findings, func(a, b Finding) int { return cmp.Or(a.index-b.index, a.Line-b.Line) })
	report.count()
	return report
}

func (r *Report) count() {
	for _, f := range r.Findings {
		switch {
		case f.With:
			r.Incomplete = r.Incomplete || f.Severity == Problem
		case f.Severity == Problem:
			r.Problems++
		default:
			r.Warnings++
		}
	}
}

func (f finding) severity(strict bool) Severity {
	if f.entry.with && !f.refusal || f.warning && !strict {
		return Warning
	}
	return Problem
}

func (e *entry) object(line int) Object {
	object := Object{File: e.File(), Line: line, Kind: e.Kind, Namespace: e.namespace, Name: cmp.Or(e.Metadata.Name, e.Metadata.GenerateName)}
	if e.Kind == "" {
		object.Namespace = ""
	}
	return object
}

// newRedactor returns a function that gives a finding's message without the values of Secrets. They can get into
// what is said of a Secret, and elsewhere only by way of a policy whose parameter is one. Other messages stay whole,
// since a gap in a known text would give the value away.
func newRedactor(documents []*manifests.Document) func(finding) string {
	var values []string
	readers := map[string]bool{} // the kinds of the policies that read Secrets
	for _, d := range documents {
		if d.GroupVersionKind().Group == policyGroup && gjson.GetBytes(d.Data, "spec.paramKind.kind").Str == "Secret" {
			readers[d.Kind] = true
		}
		if d.Kind != "Secret" {
			continue
		}
		for _, field := range []string{"data", "stringData"} {
			for _, value := range gjson.GetBytes(d.Data, field).Map() {
				decoded, _ := base64.StdEncoding.DecodeString(value.String())
				values = append(values, value.String(), strings.Trim(value.Raw, `"`), strings.TrimSpace(string(decoded)),
					base64.StdEncoding.EncodeToString([]byte(value.String())))
			}
		}
	}
	const shortest = 4 // shorter ones are parts of any message's words
	values = slices.DeleteFunc(values, func(value string) bool { return len(value) < shortest })
	slices.SortFunc(values, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, value := range values {
		pairs = append(pairs, value, "[redacted]")
	}
	replacer := strings.NewReplacer(pairs...)
	return func(f finding) string {
		if f.entry.Kind == "Secret" || readers["MutatingAdmissionPolicy"] || // it can copy a value into any field
			len(readers) > 0 && strings.Contains(strings.ToLower(f.message), "policy ") {
			return replacer.Replace(f.message)
		}
		return f.message
	}
}
