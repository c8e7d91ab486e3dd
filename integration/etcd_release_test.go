package integration

import (
	"strings"
	"testing"

	"github.com/mini-apiserver/mini-apiserver/server"
	"github.com/mini-apiserver/mini-apiserver/storage/etcd"
)

func TestEtcdReplicasMustAgreeOnTheRelease(t *testing.T) {
	t.Parallel()
	cluster := startEtcd(t, etcdSetup{})
	start := func(release, gates, refusal string) *server.Server {
		t.Helper()
		backend, err := etcd.New(cluster.options)
		noError(t, err)
		s, err := server.Start(t.Context(), server.Options{Backend: backend, KubernetesVersion: release, FeatureGates: gates})
		if err == nil {
			t.Cleanup(func() { noError(t, s.Close()) })
		}
		if (err == nil) != (refusal == "") || err != nil && !strings.Contains(err.Error(), refusal) {
			t.Fatalf("%s with %q: got %v", release, gates, err)
		}
		return s
	}
	first, second := start("1.33", "", ""), start("", "", "")
	start("1.34", "", "a replica is running as Kubernetes 1.33, so this one cannot be Kubernetes 1.34")
	start("", "PodLevelResources=true", "cannot be Kubernetes 1.33 with PodLevelResources=true")
	noError(t, first.Close())
	noError(t, second.Close())
	start("1.34", "", "")
	start("1.33", "", "cannot go back")
}
