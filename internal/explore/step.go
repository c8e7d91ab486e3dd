package explore

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mini-apiserver/mini-apiserver/internal/cluster/route"
	"github.com/mini-apiserver/mini-apiserver/internal/explore/oracle"
	"github.com/mini-apiserver/mini-apiserver/internal/harness"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// step is one write of the scenario, and what followed it without faults.
type step struct {
	number      int
	description string
	request     *http.Request
	body        []byte
	// target is the object that the request is about.
	target storage.Key

	// before, after and activity are those of the scenario's own run.
	before, after *checkpoint
	activity      activity
	// watched has the resources that the controller watched by the end of the step.
	watched map[string]int
	// pause is the longest that the controller waited between two changes.
	pause time.Duration
	// writes and reference have an element for each undisturbed run.
	writes    [][]harness.CrashPoint
	reference oracle.Reference
}

// allowing lengthens a period of quiet by the controller's timers in this step.
func (s *step) allowing(period time.Duration) time.Duration { return period + s.pause*3/2 }

// refusedError means that a step, which succeeded in the scenario, has failed in a later run.
type refusedError struct {
	step    int
	message string
}

func (e *refusedError) Error() string {
	return fmt.Sprintf("the request of step %d is refused in this run: %s", e.step, e.message)
}

// serveAsUser serves a write of the scenario. It calls beforeCommit at most once, if the write changes something.
func (r *run) serveAsUser(w http.ResponseWriter, request *http.Request, beforeCommit func()) {
	r.tracker.traffic.resetMeters()
	from := &origin{author: oracle.User, route: route.Parse(request)}
	from.beforeCommit = func() {
		from.beforeCommit = nil
		beforeCommit()
	}
	r.cluster.ServeHTTP(w, request.WithContext(context.WithValue(r.ctx, originKey{}, from)))
	r.clock.restartQuiet()
}

// send makes the request of a step again.
func (r *run) send(s *step) error {
	r.observe(0)
	r.step = s.number
	request := s.request.Clone(r.ctx)
	body := r.translate(s, request)
	request.Body, request.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	request.Header.Set("Accept", "application/json")
	request.Header.Del("Accept-Encoding")
	r.tracker.Note(fmt.Sprintf("step %d: %s", s.number, s.description))
	response := &recordedResponse{header: http.Header{}}
	r.serveAsUser(response, request, func() {})
	if response.code >= http.StatusMultipleChoices && r.ctx.Err() == nil {
		// The message could quote a Secret.
		return &refusedError{s.number, fmt.Sprint(response.code, " ", gjson.Get(response.String(), "reason").Str)}
	}
	return context.Cause(r.ctx)
}

type recordedResponse struct {
	bytes.Buffer
	header http.Header
	code   int
}

func (r *recordedResponse) Header() http.Header  { return r.header }
func (r *recordedResponse) WriteHeader(code int) { r.code = code }

var resourceVersionField = regexp.MustCompile(`"resourceVersion":\s*"\d+"`)

// translate returns the body of a step with the names, uids and resourceVersion that its objects have in this run.
// It mends the request's path likewise.
func (r *run) translate(s *step, request *http.Request) []byte {
	body := s.body
	replace := func(old, current string) { body = bytes.ReplaceAll(body, []byte(old), []byte(current)) }
	for key, object := range s.before.state {
		if key != s.target && !bytes.Contains(body, []byte(object.UID)) {
			continue
		}
		twin, found := r.clock.state.Twin(key, object)
		if !found {
			continue
		}
		replace(object.UID, r.clock.state[twin].UID)
		replace(key.Name, twin.Name)
		if key != s.target {
			continue
		}
		request.URL.Path = strings.ReplaceAll(request.URL.Path, key.Name, twin.Name)
		if record := r.tracker.store.Get(twin); record != nil {
			body = resourceVersionField.ReplaceAll(body, fmt.Appendf(nil, `"resourceVersion":"%d"`, record.Revision))
		}
	}
	return body
}

// describe returns words such as `patch widgets/blog, spec.replicas: 1 -> 2`, from the change that a step made.
func describe(part, verb string, target storage.Key, change harness.Entry) string {
	const maxFields = 2
	text := verb + " " + oracle.Label(target)
	fields := slices.DeleteFunc(change.Diff, func(line string) bool {
		return verb == "delete" || strings.HasPrefix(line, "metadata.generation") ||
			strings.Contains(line, "last-applied-configuration")
	})
	for _, field := range fields[:min(len(fields), maxFields)] {
		text += ", " + field
	}
	if part != "" {
		return part + ": " + text
	}
	return text
}
