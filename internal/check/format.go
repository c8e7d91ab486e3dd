package check

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/mini-apiserver/mini-apiserver/internal/junit"
	"github.com/mini-apiserver/mini-apiserver/internal/sysutil"
)

// Formats returns the ways to write a report, by name.
func Formats() map[string]func(*Report, io.Writer) error {
	return map[string]func(*Report, io.Writer) error{
		"text": (*Report).writeText, "json": (*Report).writeJSON, "junit": (*Report).writeJUnit, "github": (*Report).writeGitHub,
	}
}

// title returns such as "Deployment shop/api", or "" for a document that could not be read.
func (o Object) title() string {
	return strings.TrimSpace(o.Kind + " " + strings.TrimPrefix(o.Namespace+"/"+o.Name, "/"))
}

// sentence returns a finding without its place.
func (r *Report) sentence(f Finding) string {
	var parts []string
	if f.title() != "" {
		parts = append(parts, f.title())
	}
	if f.With {
		parts = append(parts, "in --with")
	}
	if f.Severity == Warning {
		parts = append(parts, "warning")
	}
	if len(f.Releases) < len(r.Releases) {
		parts = append(parts, strings.Join(f.Releases, ", "))
	}
	return strings.Join(append(parts, f.Message), ": ")
}

// closing returns the lines after the findings.
func (r *Report) closing() (lines []string) {
	for _, note := range r.NotChecked {
		lines = append(lines, "not checked: "+note)
	}
	if r.Incomplete {
		lines = append(lines, "the check is incomplete, because some of --with was refused")
	}
	summary := counted(r.Problems, "problem") + " in " + counted(r.Objects, "object")
	if r.Warnings > 0 {
		summary += ", and " + counted(r.Warnings, "warning")
	}
	return append(lines, summary)
}

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

func writeLines(out io.Writer, lines []string) error {
	for i, line := range lines {
		lines[i] = sysutil.Printable(line) + "\n"
	}
	_, err := io.WriteString(out, strings.Join(lines, ""))
	return err
}

func (r *Report) writeText(out io.Writer) error {
	var lines []string
	for _, f := range r.Findings {
		lines = append(lines, fmt.Sprintf("%s:%d: %s", f.File, f.Line, r.sentence(f)))
	}
	return writeLines(out, append(lines, r.closing()...))
}

func (r *Report) writeJSON(out io.Writer) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(r)
}

// writeGitHub writes the workflow commands that become annotations.
func (r *Report) writeGitHub(out io.Writer) error {
	message := strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A")
	property := strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A", ":", "%3A", ",", "%2C")
	var lines []string
	for _, f := range r.Findings {
		command := map[Severity]string{Problem: "error", Warning: "warning"}[f.Severity]
		lines = append(lines, fmt.Sprintf("::%s file=%s,line=%d::%s", command, property.Replace(f.File), f.Line, message.Replace(r.sentence(f))))
	}
	return writeLines(out, append(lines, r.closing()...))
}

// writeJUnit writes a test case for each checked object. A refusal in --with is a case with an error.
func (r *Report) writeJUnit(out io.Writer) error {
	suite := junit.Suite{Name: "mini-apiserver check", Output: strings.Join(r.closing(), "\n")}
	cases := map[int]junit.Case{}
	caseOf := func(o Object) junit.Case {
		return junit.Case{Name: cmp.Or(o.title(), "document"), Class: o.File, File: o.File, Line: o.Line}
	}
	for index, object := range r.checked {
		cases[index] = caseOf(object)
	}
	for _, f := range r.Findings {
		c, known := cases[f.index]
		if !known {
			c = caseOf(f.Object)
		}
		failure := &c.Failure
		if f.With {
			failure = &c.Error
		}
		line := fmt.Sprintf("%s:%d: %s\n", f.File, f.Line, r.sentence(f))
		switch {
		case f.Severity == Warning:
			c.Output += line
		case *failure == nil:
			*failure = &junit.Result{Message: f.Message, Text: line}
		default:
			(*failure).Text += line
		}
		cases[f.index] = c
	}
	for _, index := range slices.Sorted(maps.Keys(cases)) {
		suite.Cases = append(suite.Cases, cases[index])
	}
	return suite.Write(out)
}
