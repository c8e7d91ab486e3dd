package explore

import (
	"io"

	"github.com/mini-apiserver/mini-apiserver/internal/junit"
)

// WriteJUnit writes the report as JUnit XML, with a test case for each plan.
func (r *Report) WriteJUnit(w io.Writer) error {
	suite := junit.Suite{Name: "explore", Seconds: r.Seconds}
	for _, f := range r.Findings {
		failure := &junit.Result{Message: f.Differences[0], Text: f.String()}
		for _, plan := range append([]string{f.Plan}, f.SameEffect...) {
			suite.Cases = append(suite.Cases, junit.Case{Class: suite.Name, Name: plan, Failure: failure})
		}
	}
	for _, plan := range r.Passed {
		suite.Cases = append(suite.Cases, junit.Case{Class: suite.Name, Name: plan})
	}
	for _, skipped := range r.NotTried {
		reason := &junit.Result{Message: skipped.Reason}
		for _, plan := range skipped.Plans {
			suite.Cases = append(suite.Cases, junit.Case{Class: suite.Name, Name: plan, Skipped: reason})
		}
	}
	return suite.Write(w)
}
