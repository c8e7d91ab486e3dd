package housekeeping_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/controllertest"
	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/registry"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

func createLineage(f *controllertest.Fixture) {
	f.Create("customresourcedefinitions", controllertest.WidgetCRD)
	f.Create("configmaps", "{metadata: {name: top}}")
	f.Create("widgets", "{apiVersion: example.com/v1, kind: Widget, metadata: {name: middle, %s}}", f.OwnedBy("configmaps/top"))
	f.Create("secrets", "{metadata: {name: held, finalizers: [example.com/hold], %s}}", f.OwnedBy("widgets/middle"))
}

func TestCollectionInTheBackground(t *testing.T) {
	controllertest.Run(t, "garbagecollector", func(f *controllertest.Fixture) {
		createLineage(f)
		f.Create("configmaps", "{metadata: {name: other}}")
		f.Create("secrets", "{metadata: {name: shared, %s}}", f.OwnedBy("widgets/middle", "configmaps/other"))
		f.Create("secrets", "{metadata: {name: of-unknown-kind, ownerReferences: [{apiVersion: a.b/v1, kind: C, name: d, uid: e}]}}")
		f.Create("secrets", "{metadata: {name: of-a-namesake, ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: top, uid: e}]}}")
		f.ExpectIdle()

		f.Delete("configmaps/top", metav1.DeletePropagationBackground)
		f.Patch("secrets/held", "{metadata: {finalizers: []}}")
		f.ExpectNames("widgets", "")
		f.ExpectNames("secrets", "of-unknown-kind shared")
		f.Expect("secrets/shared", "metadata.ownerReferences.#.name", "[other]")

		f.Manager.Stop()
		f.Delete("configmaps/other", metav1.DeletePropagationBackground)
		f.Start()
		f.ExpectNames("secrets", "of-unknown-kind")
	})
}

func TestCollectionInTheForeground(t *testing.T) {
	controllertest.Run(t, "garbagecollector", func(f *controllertest.Fixture) {
		createLineage(f)
		f.Delete("configmaps/top", metav1.DeletePropagationForeground)
		f.Expect("configmaps/top", "metadata.finalizers", "[foregroundDeletion]")
		f.Expect("widgets/middle", "metadata.finalizers", "[foregroundDeletion]")
		f.ExpectIdle()
		f.Patch("secrets/held", "{metadata: {finalizers: []}}")
		f.ExpectNames("configmaps", "")

		f.Create("configmaps", "{metadata: {name: hen}}")
		f.Create("configmaps", "{metadata: {name: egg, %s}}", f.OwnedBy("configmaps/hen"))
		f.Patch("configmaps/hen", "{metadata: {%s}}", f.OwnedBy("configmaps/egg"))
		f.Delete("configmaps/hen", metav1.DeletePropagationForeground)
		f.ExpectNames("configmaps", "")
	})
}

func TestOrphansStayAndACRDTakesItsDependents(t *testing.T) {
	controllertest.Run(t, "garbagecollector", func(f *controllertest.Fixture) {
		createLineage(f)
		f.Delete("configmaps/top", metav1.DeletePropagationOrphan)
		f.ExpectNames("configmaps", "")
		f.Expect("widgets/middle", "metadata.ownerReferences", "")

		f.Patch("secrets/held", "{metadata: {finalizers: []}}")
		f.Delete("customresourcedefinitions/widgets.example.com", metav1.DeletePropagationBackground)
		f.ExpectNames("secrets", "")
	})
}

func TestANamespaceFromStartToEnd(t *testing.T) {
	controllertest.Run(t, "namespace,serviceaccount,root-ca-cert-publisher", func(f *controllertest.Fixture) {
		f.Namespace = "team"
		_, err := f.Registry.Create(f.Context(), f.Request("namespaces"), f.Body("", "{metadata: {name: team}}"), metav1.CreateOptions{})
		f.Check(err)
		f.Create("pods", "{metadata: {name: first, finalizers: [example.com/hold]}, spec: {containers: [{name: c, image: a}]}}")
		f.Expect("pods/first", "spec.serviceAccountName", "default")
		f.Patch("configmaps/kube-root-ca.crt", "{data: {ca.crt: forged}}")
		f.Expect("configmaps/kube-root-ca.crt", "data", "{ca.crt:the authority}")
		createLineage(f)

		const remaining = `status.conditions.#(status=="True")#.message`
		f.Delete("namespaces/team", metav1.DeletePropagationBackground)
		f.ExpectNames("widgets", "middle") // pods go first
		f.Expect("namespaces/team", "status.conditions.#.status", "[False,False,False,False,False]")
		f.Patch("pods/first", "{metadata: {finalizers: []}}")
		f.ExpectNames("widgets", "")
		f.Expect("namespaces/team", remaining, "[Some resources are remaining: secrets. has 1 resource instances,"+
			"Some content in the namespace has finalizers remaining: example.com/hold in 1 resource instances]")
		f.ExpectIdle()
		f.Patch("secrets/held", "{metadata: {finalizers: []}}")
		f.Expect("namespaces", `#(metadata.name=="team")#`, "")
	})
}

func TestQuotaStatusFollowsWhatExists(t *testing.T) {
	controllertest.Run(t, "resourcequota", func(f *controllertest.Fixture) {
		createLineage(f)
		f.Create("resourcequotas", `{metadata: {name: q}, spec: {hard: {count/widgets.example.com: "3", requests.cpu: "1"}}}`)
		f.Create("pods", "{metadata: {name: p}, spec: {containers: [{name: c, image: a, resources: {requests: {cpu: 300m}}}]}}")
		f.Expect("resourcequotas/q", "status.used", "{count/widgets.example.com:1,requests.cpu:300m}")
		f.EndPod("p", 0)
		f.Delete("widgets/middle", metav1.DeletePropagationBackground)
		f.Expect("resourcequotas/q", "status.used", "{count/widgets.example.com:0,requests.cpu:0}")
		f.ExpectIdle()
	})
}

func TestOwnersAreFoundByTypeNameAndUID(t *testing.T) {
	controllertest.Run(t, "garbagecollector", func(f *controllertest.Fixture) {
		f.Create("configmaps", "{metadata: {name: owner}}")
		right := f.OwnedBy("configmaps/owner")
		for name, change := range map[string][2]string{
			"right": {}, "lower-case": {"ConfigMap", "configmap"}, "other-kind": {"ConfigMap", "Secret"},
			"other-name": {`"owner"`, "other"}, "unserved-version": {`"v1"`, "v2"}, "plural": {"ConfigMap", "ConfigMaps"},
			"partly-unserved": {"}]", "}, {apiVersion: a.b/v1, kind: C, name: d, uid: e}]"},
		} {
			f.Create("secrets", "{metadata: {name: %s, %s}}", name, strings.Replace(right, change[0], change[1], 1))
		}
		f.ExpectNames("secrets", "lower-case partly-unserved plural right unserved-version")

		f.Create("priorityclasses", "{metadata: {name: cluster-scoped, %s}}", right)
		f.ExpectEvent("OwnerRefInvalidNamespace", "ownerRef [v1/ConfigMap, namespace: , name: owner, uid: ")
		f.Namespace = "kube-system"
		f.Create("secrets", "{metadata: {name: far, %s}}", right)
		f.ExpectNames("secrets", "")
		f.ExpectEvent("OwnerRefInvalidNamespace", `does not exist in namespace \"kube-system\"`)

		f.Namespace = "default"
		f.Delete("configmaps/owner", metav1.DeletePropagationBackground)
		f.Expect("secrets", "#.[metadata.name,metadata.ownerReferences.#]", "[partly-unserved,2] [plural,1] [unserved-version,1]")
		f.Expect("priorityclasses/cluster-scoped", "metadata.ownerReferences.#", "1")
	})
}

func TestDependentsFollowTheirOwnersCRD(t *testing.T) {
	controllertest.Run(t, "garbagecollector", func(f *controllertest.Fixture) {
		createLineage(f)
		dependent := fmt.Sprintf("{metadata: {name: dependent, %s}}", f.OwnedBy("widgets/middle"))
		f.Create("configmaps", "%s", dependent)
		f.Manager.Stop()
		f.Delete("widgets/middle", metav1.DeletePropagationBackground)
		f.Delete("customresourcedefinitions/widgets.example.com", metav1.DeletePropagationBackground)
		f.Start()
		f.ExpectNames("configmaps", "top")

		f.Create("configmaps", "%s", dependent) // as a restore does, ahead of the CRD
		f.ExpectIdle()
		f.Create("customresourcedefinitions", controllertest.WidgetCRD)
		f.ExpectNames("configmaps", "top")
	})
}

// failsRemovals is a backend that, while it is armed, refuses to remove a pod.
type failsRemovals struct {
	storage.Backend
	armed atomic.Bool
}

func (b *failsRemovals) Commit(ctx context.Context, txn storage.Txn) (int64, error) {
	for key, value := range txn.Write {
		if key.Resource == "pods" && value == nil && b.armed.Load() {
			return 0, storage.ErrUnavailable
		}
	}
	return b.Backend.Commit(ctx, txn)
}

func TestAHalfDeletedPodIsRemoved(t *testing.T) {
	backend := &failsRemovals{Backend: storage.NewMemory(storage.Snapshot{})}
	var crashed storage.Snapshot
	controllertest.RunWith(t, "garbagecollector", registry.Options{Backend: backend}, func(f *controllertest.Fixture) {
		f.CreatePod("held, finalizers: [example.com/hold]", "a", "", "")
		f.Delete("pods/held", metav1.DeletePropagationForeground)
		f.CreatePod("p", "a", "", "")
		backend.armed.Store(true)
		if _, err := f.Registry.Delete(f.Context(), f.Request("pods/p"), metav1.DeleteOptions{}); err == nil {
			f.Fatal("the removal did not fail")
		}
		backend.armed.Store(false)
		crashed = f.Registry.Store().Snapshot()
		f.Sleep(5 * time.Second)
		f.ExpectNames("pods", "held")
	})
	controllertest.RunWith(t, "none", registry.Options{Backend: storage.NewMemory(crashed)}, func(f *controllertest.Fixture) {
		f.ExpectNames("pods", "held")
	})
}

// slowPods is a backend in which a pod's commit takes time, so that the quota controller runs during it.
type slowPods struct{ storage.Backend }

func (b slowPods) Commit(ctx context.Context, txn storage.Txn) (int64, error) {
	for key := range txn.Write {
		if key.Resource == "pods" {
			time.Sleep(5 * time.Millisecond)
		}
	}
	return b.Backend.Commit(ctx, txn)
}

func TestEachOfTwoQuotasHolds(t *testing.T) {
	options := registry.Options{Backend: slowPods{storage.NewMemory(storage.Snapshot{})}}
	controllertest.RunWith(t, "resourcequota,replicaset,deployment", options, func(f *controllertest.Fixture) {
		f.Create("resourcequotas", "{metadata: {name: a}, spec: {hard: {requests.cpu: 100}}}")
		f.Create("resourcequotas", "{metadata: {name: b}, spec: {hard: {pods: 20}}}")
		f.CreateWorkload("deployments", "replicas: 60")
		f.Sleep(time.Minute)
		f.Expect("pods", "#", "20")
		f.Expect("resourcequotas", "#.status.used", "{pods:20} {requests.cpu:2}")
	})
}

func TestQuotaCountsOnlyWhatIsServedAndNotOverdue(t *testing.T) {
	controllertest.Run(t, "resourcequota", func(f *controllertest.Fixture) {
		f.Create("resourcequotas", "{metadata: {name: q}, spec: {hard: {count/widgets.example.com: 3, pods: 3}}}")
		f.CreatePod("p", "a", "", "nodeName: lost")
		f.Delete("pods/p", metav1.DeletePropagationBackground)
		f.Expect("resourcequotas/q", "status.used", "{pods:1}")
		f.Create("customresourcedefinitions", controllertest.WidgetCRD)
		f.Sleep(5 * time.Minute)
		f.Expect("resourcequotas/q", "status.used", "{count/widgets.example.com:0,pods:0}")
	})
}

func TestBeforeOrderedDeletionAPodHoldsUpNothingElse(t *testing.T) {
	options := registry.Options{Profile: profile.Options{KubernetesVersion: "1.32"}}
	controllertest.RunWith(t, "namespace", options, func(f *controllertest.Fixture) {
		f.Create("namespaces", "{metadata: {name: team}}")
		f.Namespace = "team"
		f.CreatePod("held, finalizers: [example.com/hold]", "a", "", "")
		f.Create("secrets", "{metadata: {name: s}}")
		f.Delete("namespaces/team", metav1.DeletePropagationBackground)
		f.ExpectNames("secrets", "")
		f.Expect("namespaces/team", `status.conditions.#(status=="True").message`, "Some resources are remaining: pods. has 1 resource instances")
	})
}

func TestAnAggregatedRoleKeepsItsOwnRulesUntilItSelectsSome(t *testing.T) {
	controllertest.Run(t, "none", func(f *controllertest.Fixture) {
		const rules = `rules: [{apiGroups: [""], verbs: [get], resources: [%s]}]}`
		f.Create("clusterroles", "{metadata: {name: sum}, aggregationRule: {clusterRoleSelectors: [{matchLabels: {a: b}}]}, "+rules, "own")
		f.Expect("clusterroles/sum", "rules.#.resources", "[[own]]")
		f.Create("clusterroles", "{metadata: {name: part, labels: {a: b}}, "+rules, "pods")
		f.Expect("clusterroles/sum", "rules.#.resources", "[[pods]]")
		f.Delete("clusterroles/part", metav1.DeletePropagationBackground)
		f.Expect("clusterroles/sum", "rules.0", "")
	})
}

func TestForegroundDeletionOfAHeldOwnerTakesDependentsThatDoNotBlock(t *testing.T) {
	controllertest.Run(t, "garbagecollector", func(f *controllertest.Fixture) {
		f.Create("secrets", "{metadata: {name: owner, finalizers: [example.com/hold]}}")
		for i := range 40 { // more than there are workers
			f.Create("configmaps", "{metadata: {name: c%d, ownerReferences: [%s]}}", i,
				f.Read("secrets/owner", "{apiVersion,kind,metadata.name,metadata.uid}").Raw)
		}
		f.Manager.Stop()
		f.Delete("secrets/owner", metav1.DeletePropagationForeground)
		f.Start()
		f.Expect("secrets/owner", "metadata.finalizers", "[example.com/hold]")
		f.ExpectNames("configmaps", "")
	})
}

func TestTheRootCAIsRepairedInATerminatingNamespace(t *testing.T) {
	controllertest.Run(t, "root-ca-cert-publisher", func(f *controllertest.Fixture) {
		f.Create("namespaces", "{metadata: {name: doomed}}")
		f.Delete("namespaces/doomed", metav1.DeletePropagationBackground)
		f.Namespace = "doomed"
		f.Patch("configmaps/kube-root-ca.crt", "{data: null}")
		f.Expect("configmaps", "#.data", "{ca.crt:the authority}")
		f.Delete("configmaps/kube-root-ca.crt", metav1.DeletePropagationBackground)
		f.ExpectNames("configmaps", "")
	})
}
