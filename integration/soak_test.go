package integration

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
)

var soakFor = flag.Duration("soak", 0, "churn for so long at ten steps a second; by default a short form runs at full speed")

// usage is the most that a server used in a stretch of time. Its heap is the size at which it next collects.
type usage struct{ heapMiB, goroutines, fileMiB float64 }

// soak is objects and watchers that come and go, under ever new names.
type soak struct {
	t        *testing.T
	client   rest.Interface
	kinds    [][2]string // a resource, and the fields of its objects
	padding  string
	watchers []io.Closer
	// leaks keeps every object and watcher, to show that growth is noticed.
	leaks bool
}

// run returns the usage in each third of the steps.
func (s *soak) run(steps int, pause time.Duration) (thirds [3]usage) {
	folder := s.t.TempDir()
	s.client = serve(s.t, "--data-dir", folder, "--nodes", "0").client().RESTClient()
	// So much is written that the histories, which are bounded in bytes, fill up in the first third.
	s.kinds = [][2]string{
		{"services", `"spec":{"type":"NodePort","selector":{"a":"b"},"ports":[{"port":80}]}`},
		{"configmaps", `"data":{}`},
		{"podtemplates", `"template":{"spec":{"containers":[{"name":"c","image":"i"}]}}`},
	}
	if steps == quickSoakSteps {
		s.kinds = s.kinds[:1]
	}
	s.padding = strings.Repeat("x", len(s.kinds)*32<<20/steps)
	defer func() { s.closeWatchers(0) }()
	began := time.Now()
	for step := range steps {
		time.Sleep(time.Until(began.Add(time.Duration(step) * pause)))
		s.step(step)
		if step%(steps/30) == 0 {
			metrics := s.do(s.client.Get().AbsPath("/metrics"))
			file, err := os.Stat(filepath.Join(folder, "mini-apiserver.db"))
			noError(s.t, err)
			most := &thirds[3*step/steps]
			most.heapMiB = max(most.heapMiB, s.gauge(metrics, "go_memstats_next_gc_bytes")/(1<<20))
			most.goroutines = max(most.goroutines, s.gauge(metrics, "go_goroutines"))
			most.fileMiB = max(most.fileMiB, float64(file.Size())/(1<<20))
		}
	}
	return thirds
}

func (s *soak) step(step int) {
	kind := s.kinds[step%len(s.kinds)]
	path, name := "/api/v1/namespaces/default/"+kind[0], fmt.Sprint("n", step)
	create := func(path, metadata, rest string) {
		s.do(s.client.Post().AbsPath(path).SetHeader("Content-Type", "application/json").
			Body(fmt.Appendf(nil, `{"metadata":{"name":%q%s},%s}`, name, metadata, rest)))
	}
	create(path, `,"annotations":{"padding":"`+s.padding+`"}`, kind[1])
	s.do(s.client.Patch(types.MergePatchType).AbsPath(path, name).Body([]byte(`{"metadata":{"labels":{"a":"b"}}}`)))
	if step%30 == 0 {
		create("/api/v1/namespaces", "", `"spec":{}`)
		s.do(s.client.Delete().AbsPath("/api/v1/namespaces", name))
	}

	events, err := s.client.Get().AbsPath(path).Param("watch", "1").Param("fieldSelector", "metadata.name="+name).Stream(s.t.Context())
	noError(s.t, err)
	go func() { _, _ = io.Copy(io.Discard, events) }() // ends when events is closed
	s.watchers = append(s.watchers, events)
	const lifetime = 9 // in steps
	if step >= lifetime && !s.leaks {
		s.do(s.client.Delete().AbsPath(path, fmt.Sprint("n", step-lifetime)))
		s.closeWatchers(2 * lifetime)
	}
}

func (s *soak) closeWatchers(keep int) {
	for ; len(s.watchers) > keep; s.watchers = s.watchers[1:] {
		_ = s.watchers[0].Close()
	}
}

func (s *soak) do(request *rest.Request) string {
	s.t.Helper()
	body, err := request.DoRaw(s.t.Context())
	noError(s.t, err)
	return string(body)
}

func (s *soak) gauge(metrics, name string) (value float64) {
	_, after, _ := strings.Cut(metrics, "\n"+name+" ")
	_, err := fmt.Sscan(after, &value)
	noError(s.t, err)
	return value
}

// checkLevel allows for noise: the collector's timing, workers that come and go, and the steps by which a file grows.
func checkLevel(before, after usage) error {
	grows := func(what string, before, after, noise float64) error {
		if after > before+noise {
			return fmt.Errorf("growth of %s: from %.0f to %.0f", what, before, after)
		}
		return nil
	}
	return errors.Join(
		grows("the heap", before.heapMiB, after.heapMiB, 0.15*before.heapMiB),
		grows("goroutines", before.goroutines, after.goroutines, 30),
		grows("the file", before.fileMiB, after.fileMiB, 12),
	)
}

const quickSoakSteps = 135

func TestSoakLevelsOff(t *testing.T) {
	t.Parallel()
	steps := max(quickSoakSteps, int(soakFor.Seconds()*10))
	thirds := (&soak{t: t}).run(steps, *soakFor/time.Duration(steps))
	t.Logf("%d steps; the most in each third (heap MiB, goroutines, file MiB): %.0f", steps, thirds)
	noError(t, checkLevel(thirds[1], thirds[2]))
}

func TestSoakCheckCatchesALeak(t *testing.T) {
	if *soakFor == 0 {
		t.Skip("it tests the check, not the server: run make soak")
	}
	t.Parallel()
	thirds := (&soak{t: t, leaks: true}).run(quickSoakSteps, 0)
	wantText(t, fmt.Sprint(checkLevel(thirds[0], thirds[2])), "the heap", "goroutines", "the file")
}
