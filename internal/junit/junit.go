// Package junit writes the JUnit XML that CI systems show as test results.
package junit

import (
	"encoding/xml"
	"fmt"
	"io"
)

// Suite is one run of a command.
type Suite struct {
	Name    string  `xml:"name,attr"`
	Seconds float64 `xml:"time,attr,omitempty"`
	Cases   []Case  `xml:"testcase"`
	Output  string  `xml:"system-out,omitempty"`
}

// Case has passed unless it has a Failure, an Error or Skipped.
type Case struct {
	Class   string  `xml:"classname,attr"`
	Name    string  `xml:"name,attr"`
	File    string  `xml:"file,attr,omitempty"`
	Line    int     `xml:"line,attr,omitempty"`
	Failure *Result `xml:"failure"`
	Error   *Result `xml:"error"`
	Skipped *Result `xml:"skipped"`
	Output  string  `xml:"system-out,omitempty"`
}

// Result says why a case did not pass.
type Result struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// Write writes a document that holds the suite, with its totals.
func (s Suite) Write(out io.Writer) error {
	counted := struct {
		XMLName xml.Name `xml:"testsuite"`
		Suite
		Tests    int `xml:"tests,attr"`
		Failures int `xml:"failures,attr"`
		Skipped  int `xml:"skipped,attr"`
		Errors   int `xml:"errors,attr"`
	}{Suite: s, Tests: len(s.Cases)}
	for _, c := range s.Cases {
		switch {
		case c.Error != nil:
			counted.Errors++
		case c.Failure != nil:
			counted.Failures++
		case c.Skipped != nil:
			counted.Skipped++
		}
	}
	text, err := xml.MarshalIndent(counted, "  ", "  ")
	if err == nil {
		_, err = fmt.Fprintf(out, "%s<testsuites>\n%s\n</testsuites>\n", xml.Header, text)
	}
	return err
}
