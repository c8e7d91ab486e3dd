package controllers_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/controllers"
	"github.com/mini-apiserver/mini-apiserver/controllers/internal/controllertest"
	"github.com/mini-apiserver/mini-apiserver/internal/cluster/manifests"
	"github.com/mini-apiserver/mini-apiserver/registry"
)

// restartWith loads a file as a server does, before all controllers start.
func restartWith(f *controllertest.Fixture, paths ...string) {
	f.Helper()
	f.Manager.Stop()
	f.Check(manifests.Load(f.Context(), f.Registry, registry.Options{}, paths, manifests.Target{Controllers: controllers.Names()}))
	f.Options.Names = []string{"all"}
	f.Start()
}

func TestADumpDoesNotDecay(t *testing.T) {
	const isReady = `status.conditions.#(type=="Ready").status`
	controllertest.Run(t, "serviceaccount", func(f *controllertest.Fixture) {
		for _, load := range [][]string{{"testdata/dump.yaml"}, nil, {"testdata/dump.yaml"}} {
			restartWith(f, load...)
			f.Sleep(7 * time.Minute)
			f.Expect("nodes", "#.[metadata.name,"+isReady+"]", "[absent,True] [down,Unknown] [up,True]")
			f.Expect("pods", "#.[metadata.uid,"+isReady+"]", "[backup-1,True] [db-0,True] [kafka-0,True] [sick,False] [web-1,True] [web-2,True]")
			f.Expect("persistentvolumeclaims/data", "status.phase", "Bound")
			f.ExpectNames("secrets", "token")
			f.ExpectNames("validatingwebhookconfigurations", "")
			f.Expect("poddisruptionbudgets/kafka", "status.[expectedPods,disruptionsAllowed]", "[2,1]")
		}

		f.Delete("pods/web-abc-1", metav1.DeletePropagationBackground)
		f.Sleep(time.Second)
		f.Expect("deployments/web", "status.readyReplicas", "2")
		f.Patch("horizontalpodautoscalers/web", "{metadata: {annotations: null}}")
		f.Sleep(7 * time.Minute)
		f.Expect("deployments/web", "status.readyReplicas", "1")

		later := filepath.Join(t.TempDir(), "later.yaml")
		f.Check(os.WriteFile(later, []byte("{apiVersion: v1, kind: ConfigMap, metadata: {name: later, uid: later}}"), 0o600))
		restartWith(f, later)
		f.Delete("configmaps/later", metav1.DeletePropagationBackground)
		f.Delete("deployments/web", metav1.DeletePropagationBackground)
		f.ExpectNames("pods", "backup-1 db-0 kafka-0")
	})
}
