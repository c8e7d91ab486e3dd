package explore

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mini-apiserver/mini-apiserver/internal/explore/oracle"
)

func (e *explorer) pass(p *plan) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.report.Tried++
	e.report.Passed = append(e.report.Passed, p.name())
}

func (e *explorer) skip(p *plan, reason string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	i := slices.IndexFunc(e.report.NotTried, func(s Skipped) bool { return s.Reason == reason })
	if i < 0 {
		i = len(e.report.NotTried)
		e.report.NotTried = append(e.report.NotTried, Skipped{Reason: reason})
	}
	e.report.NotTried[i].Plans = append(e.report.NotTried[i].Plans, p.name())
}

func (e *explorer) showProgress() {
	e.mu.Lock()
	isDue := time.Since(e.lastProgress) > 3*time.Second && e.ctx.Err() == nil
	tried, planned, findings := e.report.Tried, e.report.Planned, len(e.report.Findings)
	e.mu.Unlock()
	if isDue {
		e.progress("%d of %d plans tried, %s", tried, planned, count(findings, "finding"))
	}
}

// addFinding reports a plan that has failed. firstEffect is that of its first run, which may have had more differences.
func (e *explorer) addFinding(p *plan, outcome result, firstEffect string) {
	if p.kind == Restart && p.from == p.step.before { // every plan of the step begins with a restart
		e.excuse(control{p.step, stepAlone}, outcome.differences)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.report.Tried++
	effect := effectOf(p, outcome.differences)
	f := e.findings[effect]
	if f == nil {
		f = e.newFinding(p, outcome)
		e.report.Findings = append(e.report.Findings, f)
	} else {
		f.SameEffect = append(f.SameEffect, p.name())
	}
	e.findings[effect], e.findings[firstEffect] = f, f
}

func (e *explorer) newFinding(p *plan, outcome result) *Finding {
	f := &Finding{
		Plan: p.name(), Kind: p.kind, Step: p.step.number, StepDescription: p.step.description, Fault: p.fault,
		Writes: lines(outcome.writes), Replay: e.Replay(p.name()), state: outcome.last,
	}
	var patterns []string
	for _, d := range outcome.differences {
		f.Differences = append(f.Differences, sentence(p.kind, d))
		patterns = append(patterns, string(p.kind)+":"+d.Key())
	}
	if p.kind == Drift {
		patterns = []string{string(Drift) + ":" + p.child}
	}
	if p.kind.mayBeIntended() {
		f.Silence = e.Silence(patterns)
	}
	return f
}

func sentence(kind Kind, d oracle.Difference) string {
	subject := strings.TrimSpace(d.Object + " " + d.Field)
	switch {
	case d.Field == exitField:
		return d.Got
	case d.Field == loopField:
		return d.Object + " " + d.Got
	case kind == Fresh:
		return fmt.Sprintf("%s %s in the new cluster; after the scenario %s", subject, d.Got, d.Want)
	default:
		return fmt.Sprintf("%s %s; without the fault %s", subject, d.Got, d.Want)
	}
}

func (e *explorer) reportUndisturbedLoop(loop *loopError) {
	p := &plan{step: e.steps[loop.step], kind: Undisturbed, fault: "no fault: the controller loops by itself"}
	f := e.newFinding(p, result{differences: []oracle.Difference{loop.Difference}, writes: loop.writes, last: loop.last})
	e.report.Findings = []*Finding{f}
	const reason = "every plan: a run that never ends gives nothing to compare with"
	e.report.NotTried = []Skipped{{Reason: reason, Plans: []string{}}}
}

func (e *explorer) finish() *Report {
	for _, s := range e.steps[1:] {
		e.report.Steps = append(e.report.Steps, s.description)
	}
	order := []Kind{Drift, Fresh} // after all others
	slices.SortStableFunc(e.report.Findings, func(a, b *Finding) int {
		return cmp.Or(cmp.Compare(slices.Index(order, a.Kind), slices.Index(order, b.Kind)), cmp.Compare(a.Step, b.Step))
	})
	e.report.keepHint = e.KeepHint
	e.report.Seconds = time.Since(e.began).Seconds()
	return &e.report
}

func lines(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == '\n' })
}
