package explore

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/mini-apiserver/mini-apiserver/internal/cluster/route"
	"github.com/mini-apiserver/mini-apiserver/internal/explore/oracle"
	"github.com/mini-apiserver/mini-apiserver/internal/harness"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// pendingWrite is a write of the scenario, which the run serves when its turn has come.
type pendingWrite struct {
	w       http.ResponseWriter
	request *http.Request
	body    []byte
	served  chan struct{}
}

// record runs the scenario, for the only time, and makes a step of each write that changes something.
func (r *run) record() error {
	err := r.startController()
	r.steps = []*step{{description: "the controller's start", before: r.empty}}
	if err != nil {
		return err
	}
	for _, part := range r.Scenario {
		if err := r.settle(r.timing.settled); err != nil {
			return err
		}
		if r.firstWatches == nil {
			r.firstWatches = slices.AppendSeq([]string{}, maps.Keys(r.clock.counts.watches))
		}
		if err := r.recordPart(part); err != nil {
			return err
		}
	}
	if err := r.settle(r.timing.settled); err != nil {
		return err
	}
	r.endStep()
	r.mayReadStale = r.clock.counts.mayReadStale
	if len(r.steps) == 1 {
		return errors.New("the scenario changed nothing; it must use the cluster that it is given")
	}
	return nil
}

func (r *run) recordPart(part Part) error {
	writes, ended := make(chan pendingWrite), make(chan struct{})
	session := r.launch(part.Run, r.scenarioHandler(writes, ended))
	defer session.stop()
	defer close(ended)
	name := "the scenario"
	if part.Name != "" {
		name = fmt.Sprintf("the step %q", part.Name)
	}
	for limit := 10 * r.timing.patience; r.clock.now-r.clock.changed < limit; {
		var err error
		select {
		case write := <-writes:
			err = r.recordWrite(part.Name, write)
		case <-session.done:
			if session.err != nil && r.ctx.Err() == nil {
				return fmt.Errorf("%s fails without any fault: %w", name, session.err)
			}
			return context.Cause(r.ctx)
		default:
			err = r.tick()
		}
		if err != nil {
			return err
		}
	}
	return fmt.Errorf("%s has not ended, although nothing has changed for ten times the patience of %v",
		name, r.timing.patience)
}

// scenarioHandler serves reads at once, and hands writes to the run.
func (r *run) scenarioHandler(writes chan<- pendingWrite, ended <-chan struct{}) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		if !isWrite(route.Parse(request)) {
			r.cluster.ServeHTTP(w, request)
			return
		}
		const maxBody = 4 << 20 // above the server's limit, so that the server refuses it
		body, err := io.ReadAll(io.LimitReader(request.Body, maxBody))
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		request.Body = io.NopCloser(bytes.NewReader(body))
		_ = http.NewResponseController(w).SetWriteDeadline(time.Time{}) // fails only if the client has gone
		write := pendingWrite{w, request, body, make(chan struct{})}
		select {
		case writes <- write:
			<-write.served
		case <-ended:
			panic(http.ErrAbortHandler)
		}
	}
}

// recordWrite serves a write once the step before it has settled. The response waits a moment for the controller,
// so that what the scenario reads next is not out of date by the time of its next write.
func (r *run) recordWrite(part string, write pendingWrite) error {
	defer close(write.served)
	if err := r.settle(r.timing.settled); err != nil {
		return err
	}
	var s *step
	r.serveAsUser(write.w, write.request, func() {
		request := write.request.Clone(context.Background())
		s = &step{number: len(r.steps), before: r.endStep(), request: request, body: write.body}
	})
	if s == nil {
		return nil
	}
	r.steps, r.step = append(r.steps, s), s.number
	rt := route.Parse(write.request)
	s.target = storage.Key{Resource: rt.Resource.GroupResource().String(), Namespace: rt.Namespace, Name: rt.Name}
	if s.target.Resource == "namespaces" {
		s.target.Namespace = ""
	}
	var change harness.Entry
	if changes := r.tracker.Changes(harness.Match{Resource: s.target.Resource}); len(changes) > 0 {
		change = changes[0]
	}
	s.target.Name = cmp.Or(s.target.Name, change.Name)
	s.description = describe(part, rt.Verb, s.target, change)
	return r.settle(calm)
}

// endStep notes what the latest step has led to, and returns the state.
func (r *run) endStep() *checkpoint {
	s := r.steps[len(r.steps)-1]
	s.after, s.activity = r.tracker.checkpoint(), r.tracker.takeActivity()
	s.watched, s.pause = r.clock.counts.watches, r.clock.longestPause
	if s.pause < r.timing.started*2 {
		s.pause = 0
	}
	s.writes = append(s.writes, r.tracker.CrashPoints(r.User))
	s.reference.Runs = []oracle.Outcome{{Before: s.before.state, After: s.after.state}}
	r.tracker.Restart()
	r.clock.longestPause = 0
	return s.after
}
