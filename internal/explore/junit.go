package explore

import (
	"encoding/xml"
	"io"
)

type junitSuite struct {
	XMLName  xml.Name    `xml:"testsuite"`
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Skipped  int         `xml:"skipped,attr"`
	Seconds  float64     `xml:"time,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Class   string        `xml:"classname,attr"`
	Name    string        `xml:"name,attr"`
	Failure *junitMessage `xml:"failure"`
	Skipped *junitMessage `xml:"skipped"`
}

type junitMessage struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// WriteJUnit writes the report as JUnit XML, with a test case for each plan.
func (r *Report) WriteJUnit(w io.Writer) error {
	suite := junitSuite{Name: "explore", Seconds: r.Seconds}
	for _, f := range r.Findings {
		for _, plan := range append([]string{f.Plan}, f.SameEffect...) {
			suite.Failures++
			failure := &junitMessage{f.Differences[0], f.String()}
			suite.Cases = append(suite.Cases, junitCase{Class: suite.Name, Name: plan, Failure: failure})
		}
	}
	for _, plan := range r.Passed {
		suite.Cases = append(suite.Cases, junitCase{Class: suite.Name, Name: plan})
	}
	for _, skipped := range r.NotTried {
		for _, plan := range skipped.Plans {
			suite.Skipped++
			suite.Cases = append(suite.Cases, junitCase{suite.Name, plan, nil, &junitMessage{Message: skipped.Reason}})
		}
	}
	suite.Tests = len(suite.Cases)
	data, err := xml.MarshalIndent(struct {
		XMLName xml.Name `xml:"testsuites"`
		Suite   junitSuite
	}{Suite: suite}, "", "  ")
	if err == nil {
		_, err = io.WriteString(w, xml.Header+string(data)+"\n")
	}
	return err
}
