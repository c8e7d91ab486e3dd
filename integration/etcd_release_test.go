package integration

import (
	"net/http"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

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

func TestEtcdReplicaThatLostItsLease(t *testing.T) {
	t.Parallel()
	cluster := startEtcd(t, etcdSetup{})
	start := func(release string) (*server.Server, error) {
		backend, err := etcd.New(cluster.options)
		noError(t, err)
		s, err := server.Start(t.Context(), server.Options{Backend: backend, KubernetesVersion: release})
		if err == nil {
			t.Cleanup(func() { noError(t, s.Close()) })
		}
		return s, err
	}
	away, err := start("1.33")
	noError(t, err)
	wantStatus := func(path string, want int) {
		t.Helper()
		response, err := http.Get(away.URL() + path)
		noError(t, err)
		if _ = response.Body.Close(); response.StatusCode != want {
			t.Errorf("%s: got %s, want %d", path, response.Status, want)
		}
	}
	loseLease := func() {
		var found *clientv3.GetResponse
		eventually(t, "the replica has its key", func() bool {
			found, err = cluster.client.Get(t.Context(), etcd.DefaultPrefix+"/replicas/", clientv3.WithPrefix())
			return err == nil && len(found.Kvs) == 1
		})
		_, err = cluster.client.Revoke(t.Context(), clientv3.LeaseID(found.Kvs[0].Lease))
		noError(t, err)
	}
	loseLease()
	wantStatus("/readyz", http.StatusOK)

	eventually(t, "another replica upgrades the data before the key is back", func() bool {
		loseLease()
		_, err := start("1.34")
		return err == nil
	})
	wantStatus("/readyz", http.StatusInternalServerError)
	wantStatus("/api/v1/namespaces", http.StatusServiceUnavailable)
	wantStatus("/livez", http.StatusOK)
}
