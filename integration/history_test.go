package integration

import (
	"encoding/base64"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
)

var histories = flag.Int("histories", 1, "how many histories to check on each backend")

// checkHistories records each history while disturb runs.
func checkHistories(t *testing.T, replicas []*rest.Config, disturb func(round int, h *history)) {
	var operations, unknown, lists, events int
	for round := range *histories {
		h := recordHistory(t, round, replicas, func(h *history) { disturb(round, h) })
		if err := h.check(); err != nil {
			t.Fatalf("history %d of seed %d: %v", round, *seed, err)
		}
		operations, lists = operations+int(h.responses.Load()), lists+len(h.lists)
		for _, operation := range h.operations {
			if operation.Output.(outcome).unknown {
				unknown++
			}
		}
		for _, s := range h.streams {
			events += len(s.events)
		}
	}
	t.Logf("%d histories: %d operations (%d of unknown outcome), %d lists, %d events", *histories, operations, unknown, lists, events)
}

func TestHistoriesOnOneServer(t *testing.T) {
	t.Parallel()
	server := startRestartable(t, "--data-dir", t.TempDir(), "--controllers", "none")
	checkHistories(t, []*rest.Config{server.config()}, func(_ int, h *history) {
		h.await(t, 700)
		server.kill()
		server.start()
		h.await(t, 300)
	})
}

func TestHistoriesOnReplicasWhileTheyAndEtcdMembersAreKilled(t *testing.T) {
	t.Parallel()
	cluster := startEtcd(t, etcdSetup{members: 3})
	flags := append(cluster.flags(), "--controllers", "none")
	replicas := []*restartable{startRestartable(t, flags...), startRestartable(t, flags...)}
	checkHistories(t, []*rest.Config{replicas[0].config(), replicas[1].config()}, func(round int, h *history) {
		member, replica := cluster.leader(t), replicas[round%2]
		if round%2 == 1 {
			member = cluster.members[round/2%3]
		}
		h.await(t, 200)
		member.kill()
		h.await(t, 200)
		replica.kill()
		h.await(t, 100)
		member.start()
		replica.start()
		member.awaitListening()
		h.await(t, 200)
	})
}

func (c *etcdCluster) leader(t *testing.T) (leader *etcdMember) {
	eventually(t, "etcd has a leader", func() bool {
		for i, server := range c.options.Servers {
			if status, err := c.client.Status(t.Context(), server); err == nil && status.Leader == status.Header.MemberId {
				leader = c.members[i]
			}
		}
		return leader != nil
	})
	return leader
}

func TestHistoriesCheckCatchesALyingProxy(t *testing.T) {
	if *histories == 1 {
		t.Skip("it tests the check, not the server: run make histories")
	}
	t.Parallel()
	target, err := url.Parse(serve(t, "--in-memory", "--controllers", "none").url)
	noError(t, err)
	for round, planted := range []struct {
		name string
		lie  func(honest http.Handler) http.HandlerFunc
		want []string
	}{
		{"stale reads", serveReadsFromACache, []string{"not linearizable"}},
		{"lost writes", acknowledgeWithoutWriting, []string{"not linearizable", "versions do not rise"}},
		{"pages of several revisions", continueAtTheLatestRevision, []string{"replay differs"}},
		{"dropped events", rewriteEvents(func(_, second string) string { return second }), []string{"missed the write", "replay differs"}},
		{"swapped events", rewriteEvents(func(first, second string) string { return second + first }), []string{"out of order"}},
	} {
		t.Run(planted.name, func(t *testing.T) {
			honest := httputil.NewSingleHostReverseProxy(target)
			honest.ErrorHandler = func(http.ResponseWriter, *http.Request, error) {} // watchers hang up
			proxy := httptest.NewServer(planted.lie(honest))
			defer proxy.Close()
			config := &rest.Config{Host: proxy.URL, QPS: -1, ContentConfig: rest.ContentConfig{ContentType: runtime.ContentTypeJSON}}
			h := recordHistory(t, round, []*rest.Config{config}, func(h *history) { h.await(t, 600) })
			wantText(t, fmt.Sprint(h.check()), planted.want...)
		})
	}
}

func serveReadsFromACache(honest http.Handler) http.HandlerFunc {
	var cache sync.Map
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet || !strings.Contains(r.URL.Path, "/configmaps/") {
			honest.ServeHTTP(w, r)
			return
		}
		response := httptest.NewRecorder()
		honest.ServeHTTP(response, r)
		if earlier, found := cache.Swap(r.URL.Path, response); found {
			response = earlier.(*httptest.ResponseRecorder)
		}
		w.Header().Set("Content-Type", runtime.ContentTypeJSON)
		w.WriteHeader(response.Code)
		_, _ = w.Write(response.Body.Bytes())
	}
}

func acknowledgeWithoutWriting(honest http.Handler) http.HandlerFunc {
	var patches atomic.Int64
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPatch && patches.Add(1)%2 == 0 {
			r.URL.RawQuery += "&dryRun=All"
		}
		honest.ServeHTTP(w, r)
	}
}

func continueAtTheLatestRevision(honest http.Handler) http.HandlerFunc {
	revision := regexp.MustCompile(`"rv":\d+`)
	return func(w http.ResponseWriter, r *http.Request) {
		query := r.URL.Query()
		if token, _ := base64.RawURLEncoding.DecodeString(query.Get("continue")); len(token) > 0 {
			query.Set("continue", base64.RawURLEncoding.EncodeToString(revision.ReplaceAll(token, []byte(`"rv":0`))))
			r.URL.RawQuery = query.Encode()
		}
		honest.ServeHTTP(w, r)
	}
}

// rewriteEvents changes each pair of events on its way to a watcher.
func rewriteEvents(rewrite func(first, second string) string) func(http.Handler) http.HandlerFunc {
	return func(honest http.Handler) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Query().Has("watch") {
				w = &eventPairs{ResponseWriter: w, rewrite: rewrite}
			}
			honest.ServeHTTP(w, r)
		}
	}
}

type eventPairs struct {
	http.ResponseWriter
	rewrite func(first, second string) string
	held    string
}

func (e *eventPairs) Write(data []byte) (int, error) {
	for e.held += string(data); strings.Count(e.held, "\n") >= 2; {
		lines := strings.SplitAfterN(e.held, "\n", 3)
		if _, err := io.WriteString(e.ResponseWriter, e.rewrite(lines[0], lines[1])); err != nil {
			return 0, err
		}
		e.held = lines[2]
	}
	return len(data), nil
}

func (e *eventPairs) Unwrap() http.ResponseWriter { return e.ResponseWriter }
