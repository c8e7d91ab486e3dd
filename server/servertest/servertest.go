// Package servertest gives each Go test an API server of its own, which can misbehave on purpose.
//
//	srv := servertest.Start(t, servertest.WithManifests("config/crd"))
//	client, err := kubernetes.NewForConfig(srv.Config())
//
// The server is in this process and in memory, ready when [Start] returns, and gone when the test ends. Clients reach
// it without a socket, so it works inside testing/synctest. Every method is safe for concurrent use, and those that
// can fail take the test to fail.
//
// [Server.Inject] and [EachCrashPoint] cause faults. [Server.AssertQuiet], [Server.Requests], [Server.Changes] and
// [Server.Rules] read the record of what happened, which a failed test prints. Start reading at [Start].
package servertest

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"path/filepath"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/client-go/rest"
	statsv1alpha1 "k8s.io/kubelet/pkg/apis/stats/v1alpha1"

	"github.com/mini-apiserver/mini-apiserver/internal/cluster"
	"github.com/mini-apiserver/mini-apiserver/internal/harness"
	"github.com/mini-apiserver/mini-apiserver/internal/kubeconfig"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// Server is a running API server for tests.
type Server struct {
	cluster *cluster.Local
	harness *harness.Harness
}

// Start returns a server that is ready, logs through t, and is closed when the test ends.
// If the test has failed by then, it prints a summary of the timeline.
func Start(t testing.TB, options ...Option) *Server {
	t.Helper()
	chosen := applyOptions(options)
	chosen.config.Log = zaptest.NewLogger(t, zaptest.Level(zap.InfoLevel))
	s, err := start(chosen)
	if err != nil {
		t.Fatalf("start the API server: %v", err)
	}
	t.Cleanup(func() {
		t.Helper()
		if err := s.Close(); err != nil {
			t.Errorf("close the API server: %v", err)
		}
		if t.Failed() && !chosen.crash.isPassedBaseline() {
			if timeline := s.harness.Summary(); timeline != "" {
				t.Logf("what happened on the API server:\n%s", timeline)
			}
		}
	})
	chosen.crash.join(t, s)
	return s
}

// New is [Start] without a test, as for TestMain. The server logs nothing, and the caller must close it.
func New(options ...Option) (*Server, error) { return start(applyOptions(options)) }

func start(chosen settings) (*Server, error) {
	s := &Server{harness: &harness.Harness{}}
	chosen.config.Interceptor = s.harness
	var err error
	if s.cluster, err = cluster.StartLocal(context.Background(), chosen.config); err != nil {
		return nil, err
	}
	s.harness.Resources = s.cluster.Registry.Resources
	return s, nil
}

// Close closes every connection and stops the server. It can be called more than once.
func (s *Server) Close() error { return s.cluster.Close() }

// Config returns a new config for the user "admin", who may do anything, without client-side rate limits.
// It connects through its Dial function: what cannot use that, as another process cannot, needs [Server.Kubeconfig].
func (s *Server) Config() *rest.Config { return s.cluster.Config() }

// ConfigFor is [Server.Config] for another user. Without [WithRBAC] every user may do anything, and the name
// serves to pick that client's requests in faults and in the record.
func (s *Server) ConfigFor(user string, groups ...string) *rest.Config {
	config := s.Config()
	config.Impersonate = rest.ImpersonationConfig{UserName: user, Groups: groups}
	return config
}

// ServiceAccount returns the user name of a service account, for [Server.ConfigFor] and [Match].
// The account need not exist.
func ServiceAccount(namespace, name string) string {
	return serviceaccount.MakeUsername(namespace, name)
}

// Kubeconfig opens a loopback port, and returns the path of an admin's kubeconfig for it that lasts as long as t.
// An open port stops the clock of testing/synctest.
func (s *Server) Kubeconfig(t testing.TB) string {
	t.Helper()
	return s.KubeconfigFor(t, "")
}

// KubeconfigFor is [Server.Kubeconfig] for another user, as in [Server.ConfigFor].
func (s *Server) KubeconfigFor(t testing.TB, user string, groups ...string) string {
	t.Helper()
	host, err := s.cluster.OpenPort()
	if err != nil {
		t.Fatalf("open a port for the API server: %v", err)
	}
	path := filepath.Join(t.TempDir(), "kubeconfig")
	config := &rest.Config{Host: host, Impersonate: rest.ImpersonationConfig{UserName: user, Groups: groups}}
	if err := kubeconfig.Add(path, kubeconfig.DefaultName, config); err != nil {
		t.Fatal(err)
	}
	return path
}

// PushStats pushes a kubelet's Summary to a Node that exists. Its conditions and metrics follow by the time it returns.
func (s *Server) PushStats(t testing.TB, node string, summary *statsv1alpha1.Summary) {
	t.Helper()
	body, err := json.Marshal(summary)
	if err != nil {
		t.Fatalf("encode the Summary: %v", err)
	}
	target := s.Config().Host + "/api/v1/nodes/" + url.PathEscape(node) + "/status/stats"
	response, err := s.cluster.Client().Post(target, "application/json", bytes.NewReader(body))
	if err != nil {
		t.Fatalf("push stats to the node %q: %v", node, err)
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("push stats to the node %q: %s: %s", node, response.Status, reply)
	}
}

// Snapshot is all that a server held at one moment. It never changes, and can be shared by parallel tests.
type Snapshot struct{ contents storage.Snapshot }

// Snapshot returns the server's objects, for [WithSnapshot]. It holds neither options nor faults nor the record.
func (s *Server) Snapshot() Snapshot { return Snapshot{s.cluster.Snapshot()} }
