package controllers_test

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/controllertest"
)

const widgetDefinition = `{metadata: {name: widgets.example.com}, spec: {group: example.com, scope: Namespaced, names: {plural: widgets, kind: Widget},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`

// ownedBy returns the ownerReferences field that names these objects.
func ownedBy(f *controllertest.Fixture, paths ...string) string {
	var references []string
	for _, path := range paths {
		references = append(references, f.Read(path, `{apiVersion,kind,metadata.name,metadata.uid,"blockOwnerDeletion":!true}`).Raw)
	}
	return fmt.Sprintf("ownerReferences: [%s]", strings.Join(references, ","))
}

func createLineage(f *controllertest.Fixture) {
	f.Create("customresourcedefinitions", widgetDefinition)
	f.Create("configmaps", "{metadata: {name: top}}")
	f.Create("widgets", "{apiVersion: example.com/v1, kind: Widget, metadata: {name: middle, %s}}", ownedBy(f, "configmaps/top"))
	f.Create("secrets", "{metadata: {name: held, finalizers: [example.com/hold], %s}}", ownedBy(f, "widgets/middle"))
}

func TestCollectionInTheBackground(t *testing.T) {
	controllertest.Run(t, "garbagecollector", func(f *controllertest.Fixture) {
		createLineage(f)
		f.Create("configmaps", "{metadata: {name: other}}")
		f.Create("secrets", "{metadata: {name: shared, %s}}", ownedBy(f, "widgets/middle", "configmaps/other"))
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
		f.Create("configmaps", "{metadata: {name: egg, %s}}", ownedBy(f, "configmaps/hen"))
		f.Patch("configmaps/hen", "{metadata: {%s}}", ownedBy(f, "configmaps/egg"))
		f.Delete("configmaps/hen", metav1.DeletePropagationForeground)
		f.ExpectNames("configmaps", "")
	})
}

func TestOrphansStayAndADefinitionTakesItsDependents(t *testing.T) {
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
