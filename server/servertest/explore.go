package servertest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/mini-apiserver/mini-apiserver/internal/explore"
)

// The environment variables by which a report's command replays a plan.
const (
	onlyVariable = "MINI_APISERVER_ONLY"
	keepVariable = "MINI_APISERVER_KEEP"
)

// Exploration says what [Explore] explores.
type Exploration struct {
	// Controller runs the controller until ctx ends. It is called for each start, so it must make all of its state
	// anew, and it must open no port.
	Controller func(ctx context.Context, config *rest.Config) error
	// Steps are the scenario. They run once: later runs replay their writes.
	Steps []Step
	// User is the controller's name, for [WithRBAC]. By default it may do anything.
	User string
	// Only limits the plans to those that these patterns name, such as "step2" or "*/crash".
	Only []string
	// Ignore silences differences that are intended. A report gives the pattern.
	Ignore []string
	// Budget bounds the real time. The plans that it leaves out are listed. The test fails if that is all of them,
	// or if one had shown a wrong state.
	Budget time.Duration
	// Patience is how long a wrong state must last, in virtual time, to be a finding. The default is 15 minutes.
	Patience time.Duration
}

// Step is something that a user does. It needs neither waits nor assertions.
type Step struct {
	Name string
	Do   func(ctx context.Context, config *rest.Config) error
}

// TestingT is the part of testing.TB that [Explore] needs. Ginkgo's GinkgoT() has it too.
type TestingT interface {
	Helper()
	Name() string
	Logf(format string, args ...any)
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
}

// Explore looks for a controller's bugs without being told what they are. It runs the steps without faults, then
// disturbs each step in each way that it knows, and fails the test for each way that ends in another state.
//
// It makes its own virtual time, so call it outside synctest.Test. All built-in controllers run, unless
// [WithControllers] says otherwise.
func Explore(t TestingT, exploration Exploration, options ...Option) {
	t.Helper()
	config, err := exploration.config(t, options)
	if err != nil {
		t.Fatalf("cannot explore: %v", err)
	}
	report, err := explore.Run(context.Background(), config)
	if report != nil {
		t.Logf("%s", report.Summary())
	}
	if err != nil && strings.Contains(err.Error(), "controller with name") {
		const hint = "The controller starts many times: set Controller.SkipNameValidation in the manager's options"
		err = fmt.Errorf("%w\n%s", err, hint)
	}
	if err != nil {
		t.Fatalf("cannot explore: %v", err)
	}
	if len(report.Findings) == 0 {
		return
	}
	if os.Getenv(keepVariable) != "" {
		fmt.Print(report) // the test's own log may not be shown until it ends
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
		defer stop()
		if err := config.Keep(ctx, report.Findings[0], os.Stdout); err != nil {
			t.Logf("cannot keep the cluster up: %v", err)
		}
	}
	t.Errorf("\n%s", report) // in one call, since Ginkgo ends a spec at its first error
}

func (x Exploration) config(t TestingT, options []Option) (explore.Config, error) {
	config := explore.Config{
		Cluster: applyOptions(options).config, Controller: inProcess(x.Controller), User: x.User,
		Only: x.Only, Ignore: x.Ignore, Budget: x.Budget, Patience: x.Patience,
		VirtualTime: inVirtualTime,
		Parallel:    1, // copies of the controller would share its package variables
		KeepHint:    "set " + keepVariable + "=1",
		Progress:    func(line string) { t.Logf("%s", line) },
		Replay:      func(plan string) string { return replayCommand(t, plan) },
		Silence:     func(patterns []string) string { return fmt.Sprintf("Ignore: %#v", patterns) },
	}
	if only := os.Getenv(onlyVariable); only != "" {
		config.Only = []string{only}
	}
	if config.Cluster.Controllers.Names == nil {
		config.Cluster.Controllers.Names = []string{"all"}
	}
	config.Cluster.Seed = 0 // generated values are found by differing between runs
	if x.Controller == nil || len(x.Steps) == 0 {
		return config, errors.New("an Exploration needs a Controller and Steps")
	}
	for i, step := range x.Steps {
		if step.Do == nil {
			return config, fmt.Errorf("there is no Do in Steps[%d]", i)
		}
		run := func(ctx context.Context, s *explore.Session) error {
			client := s.Config()
			client.ContentType = runtime.ContentTypeJSON // a replay edits the resourceVersion in a body
			return step.Do(ctx, client)
		}
		config.Scenario = append(config.Scenario, explore.Part{Name: step.Name, Run: run})
	}
	return config, nil
}

func inProcess(run func(context.Context, *rest.Config) error) explore.Program {
	return func(ctx context.Context, s *explore.Session) error { return run(ctx, s.Config()) }
}

func replayCommand(t TestingT, plan string) string {
	pick := []string{"-ginkgo.focus", regexp.QuoteMeta(t.Name())}
	if strings.HasPrefix(t.Name(), "Test") && !strings.Contains(t.Name(), " ") {
		pick = []string{"-run", "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"}
	}
	return fmt.Sprintf("%s=%s go test %s", onlyVariable, explore.ShellWords(plan), explore.ShellWords(pick...))
}
