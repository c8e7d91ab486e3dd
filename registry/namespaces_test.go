package registry_test

import (
	"fmt"
	"slices"
	"strconv"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/registry"
)

// withoutFinalizers is the body that finalizes a namespace.
func withoutFinalizers(namespace result) string {
	return `{"metadata": ` + namespace.Get("metadata").Raw + `}`
}

func TestSystemNamespacesExistAndStay(t *testing.T) {
	a := open(t, registry.Options{})
	want := []string{"default", "kube-node-lease", "kube-public", "kube-system"}
	if got := a.names("v1 namespaces", metav1.ListOptions{FieldSelector: "status.phase=Active"}); !slices.Equal(got, want) {
		t.Errorf("namespaces = %v, want %v", got, want)
	}
	for _, name := range []string{"default", "kube-public", "kube-system"} {
		a.delete("v1 namespaces "+name, metav1.DeleteOptions{}).fails(403, "may not be deleted")
	}
}

func TestANamespaceEndsWhenItIsFinalized(t *testing.T) {
	a := open(t, registry.Options{})
	a.create("v1 configmaps team", "metadata: {name: a}").fails(404, `namespaces "team" not found`)
	a.create("v1 namespaces", "metadata: {name: team}").has("spec.finalizers", `["kubernetes"]`)
	a.create("v1 configmaps team", "metadata: {name: a}").ok()

	going := a.delete("v1 namespaces team", metav1.DeleteOptions{}).has("status.phase", "Terminating")
	if err := a.create("v1 configmaps team", "metadata: {name: b}").err; !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		t.Errorf("a create got %v, want the cause that controllers look for", err)
	}
	a.merge("v1 configmaps team/a", `{"data": {"k": "v"}}`).ok()
	a.delete("v1 configmaps team/a", metav1.DeleteOptions{}).ok()
	a.merge("v1 namespaces team/status", `{"status": {"phase": "Active"}}`).fails(422, "Terminating")
	a.update("v1 namespaces team", withoutFinalizers(going)).has("spec.finalizers", `["kubernetes"]`)

	a.update("v1 namespaces team/finalize", withoutFinalizers(a.get("v1 namespaces team"))).ok()
	a.get("v1 namespaces team").fails(404)
}

func TestAGeneratedNamespaceIsLabelledWithItsName(t *testing.T) {
	created := open(t, registry.Options{}).create("v1 namespaces", "metadata: {generateName: team-}").ok()
	created.has(`metadata.labels.kubernetes\.io/metadata\.name`, created.Get("metadata.name").String())
}

func TestNothingIsCreatedAfterItsNamespaceIsDeleted(t *testing.T) {
	a := openFile(t, t.TempDir()+"/data", registry.Options{})
	revision := func(r result) int {
		n, _ := strconv.Atoi(r.ok().Get("metadata.resourceVersion").String())
		return n
	}
	for round := range 5 {
		const deleter = 10
		namespace := fmt.Sprint("team", round)
		a.create("v1 namespaces", "metadata: {name: "+namespace+"}").ok()
		results := together(2*deleter, func(i int) result {
			if i == deleter {
				return a.delete("v1 namespaces "+namespace, metav1.DeleteOptions{})
			}
			return a.create("v1 configmaps "+namespace, "metadata: {generateName: c-}")
		})
		for _, r := range results {
			if r.err != nil {
				r.fails(403, "being terminated")
			} else if revision(r) > revision(results[deleter]) {
				t.Errorf("%s was created after the delete", r.Get("metadata.name"))
			}
		}
	}
}
