package check

import (
	"cmp"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"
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

// oneLine keeps users' text from starting a line, or from steering the terminal.
func oneLine(text string) string {
	var line strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			line.WriteRune(r)
		} else {
			line.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return line.String()
}

func writeLines(out io.Writer, lines []string) error {
	for i, line := range lines {
		lines[i] = oneLine(line) + "\n"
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

type junitSuite struct {
	XMLName  xml.Name    `xml:"testsuite"`
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Errors   int         `xml:"errors,attr"`
	Cases    []junitCase `xml:"testcase"`
	Output   string      `xml:"system-out"`
}

type junitCase struct {
	Name      string        `xml:"name,attr"`
	ClassName string        `xml:"classname,attr"`
	File      string        `xml:"file,attr"`
	Line      int           `xml:"line,attr"`
	Failure   *junitFailure `xml:"failure"`
	Error     *junitFailure `xml:"error"`
	Output    string        `xml:"system-out,omitempty"`
}

type junitFailure struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// writeJUnit writes a test case for each checked object. A refusal in --with is a case with an error.
func (r *Report) writeJUnit(out io.Writer) error {
	suite := junitSuite{Name: "mini-apiserver check", Output: strings.Join(r.closing(), "\n")}
	cases := map[int]junitCase{}
	caseOf := func(o Object) junitCase {
		return junitCase{Name: cmp.Or(o.title(), "document"), ClassName: o.File, File: o.File, Line: o.Line}
	}
	for index, object := range r.checked {
		cases[index] = caseOf(object)
	}
	for _, f := range r.Findings {
		c, known := cases[f.index]
		if !known {
			c = caseOf(f.Object)
		}
		failure, count := &c.Failure, &suite.Failures
		if f.With {
			failure, count = &c.Error, &suite.Errors
		}
		line := fmt.Sprintf("%s:%d: %s\n", f.File, f.Line, r.sentence(f))
		switch {
		case f.Severity == Warning:
			c.Output += line
		case *failure == nil:
			*failure = &junitFailure{Message: f.Message, Text: line}
			*count++
		default:
			(*failure).Text += line
		}
		cases[f.index] = c
	}
	for _, index := range slices.Sorted(maps.Keys(cases)) {
		suite.Cases = append(suite.Cases, cases[index])
	}
	suite.Tests = len(suite.Cases)
	text, err := xml.MarshalIndent(suite, "  ", "  ")
	if err == nil {
		_, err = fmt.Fprintf(out, "%s<testsuites>\n%s\n</testsuites>\n", xml.Header, text)
	}
	return err
}
