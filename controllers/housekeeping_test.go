package controllers_test

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const widgetDefinition = `{metadata: {name: widgets.example.com}, spec: {group: example.com, scope: Namespaced, names: {plural: widgets, kind: Widget},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`

// ownedBy returns the ownerReferences field that names these objects.
func (s *stage) ownedBy(paths ...string) string {
	var references []string
	for _, path := range paths {
		references = append(references, s.read(path, `{apiVersion,kind,metadata.name,metadata.uid,"blockOwnerDeletion":!true}`).Raw)
	}
	return fmt.Sprintf("ownerReferences: [%s]", strings.Join(references, ","))
}

func (s *stage) createLineage() {
	s.create("customresourcedefinitions", widgetDefinition)
	s.create("configmaps", "{metadata: {name: top}}")
	s.create("widgets", "{apiVersion: example.com/v1, kind: Widget, metadata: {name: middle, %s}}", s.ownedBy("configmaps/top"))
	s.create("secrets", "{metadata: {name: held, finalizers: [example.com/hold], %s}}", s.ownedBy("widgets/middle"))
}

func TestCollectionInTheBackground(t *testing.T) {
	onStage(t, "garbagecollector", func(s *stage) {
		s.createLineage()
		s.create("configmaps", "{metadata: {name: other}}")
		s.create("secrets", "{metadata: {name: shared, %s}}", s.ownedBy("widgets/middle", "configmaps/other"))
		s.create("secrets", "{metadata: {name: of-unknown-kind, ownerReferences: [{apiVersion: a.b/v1, kind: C, name: d, uid: e}]}}")
		s.create("secrets", "{metadata: {name: of-a-namesake, ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: top, uid: e}]}}")
		s.expectIdle()

		s.delete("configmaps/top", metav1.DeletePropagationBackground)
		s.patch("secrets/held", "{metadata: {finalizers: []}}")
		s.expectNames("widgets", "")
		s.expectNames("secrets", "of-unknown-kind shared")
		s.expect("secrets/shared", "metadata.ownerReferences.#.name", "[other]")

		s.manager.Stop()
		s.delete("configmaps/other", metav1.DeletePropagationBackground)
		s.start()
		s.expectNames("secrets", "of-unknown-kind")
	})
}

func TestCollectionInTheForeground(t *testing.T) {
	onStage(t, "garbagecollector", func(s *stage) {
		s.createLineage()
		s.delete("configmaps/top", metav1.DeletePropagationForeground)
		s.expect("configmaps/top", "metadata.finalizers", "[foregroundDeletion]")
		s.expect("widgets/middle", "metadata.finalizers", "[foregroundDeletion]")
		s.expectIdle()
		s.patch("secrets/held", "{metadata: {finalizers: []}}")
		s.expectNames("configmaps", "")

		s.create("configmaps", "{metadata: {name: hen}}")
		s.create("configmaps", "{metadata: {name: egg, %s}}", s.ownedBy("configmaps/hen"))
		s.patch("configmaps/hen", "{metadata: {%s}}", s.ownedBy("configmaps/egg"))
		s.delete("configmaps/hen", metav1.DeletePropagationForeground)
		s.expectNames("configmaps", "")
	})
}

func TestOrphansStayAndADefinitionTakesItsDependents(t *testing.T) {
	onStage(t, "garbagecollector", func(s *stage) {
		s.createLineage()
		s.delete("configmaps/top", metav1.DeletePropagationOrphan)
		s.expectNames("configmaps", "")
		s.expect("widgets/middle", "metadata.ownerReferences", "")

		s.patch("secrets/held", "{metadata: {finalizers: []}}")
		s.delete("customresourcedefinitions/widgets.example.com", metav1.DeletePropagationBackground)
		s.expectNames("secrets", "")
	})
}

func TestANamespaceFromStartToEnd(t *testing.T) {
	onStage(t, "namespace,serviceaccount,root-ca-cert-publisher", func(s *stage) {
		s.namespace = "team"
		_, err := s.registry.Create(s.Context(), s.request("namespaces"), s.body("", "{metadata: {name: team}}"), metav1.CreateOptions{})
		s.check(err)
		s.create("pods", "{metadata: {name: first, finalizers: [example.com/hold]}, spec: {containers: [{name: c, image: a}]}}")
		s.expect("pods/first", "spec.serviceAccountName", "default")
		s.patch("configmaps/kube-root-ca.crt", "{data: {ca.crt: forged}}")
		s.expect("configmaps/kube-root-ca.crt", "data", "{ca.crt:the authority}")
		s.createLineage()

		const remaining = `status.conditions.#(status=="True")#.message`
		s.delete("namespaces/team", metav1.DeletePropagationBackground)
		s.expectNames("widgets", "middle") // pods go first
		s.patch("pods/first", "{metadata: {finalizers: []}}")
		s.expectNames("widgets", "")
		s.expect("namespaces/team", remaining, "[Some resources are remaining: secrets. has 1 resource instances,"+
			"Some content in the namespace has finalizers remaining: example.com/hold in 1 resource instances]")
		s.expectIdle()
		s.patch("secrets/held", "{metadata: {finalizers: []}}")
		s.expect("namespaces", `#(metadata.name=="team")#`, "")
	})
}

func TestQuotaStatusFollowsWhatExists(t *testing.T) {
	onStage(t, "resourcequota", func(s *stage) {
		s.createLineage()
		s.create("resourcequotas", `{metadata: {name: q}, spec: {hard: {count/widgets.example.com: "3", requests.cpu: "1"}}}`)
		s.create("pods", "{metadata: {name: p}, spec: {containers: [{name: c, image: a, resources: {requests: {cpu: 300m}}}]}}")
		s.expect("resourcequotas/q", "status.used", "{count/widgets.example.com:1,requests.cpu:300m}")
		s.endPod("p", 0)
		s.delete("widgets/middle", metav1.DeletePropagationBackground)
		s.expect("resourcequotas/q", "status.used", "{count/widgets.example.com:0,requests.cpu:0}")
		s.expectIdle()
	})
}
