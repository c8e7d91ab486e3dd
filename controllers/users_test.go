package controllers_test

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/controllertest"
	"github.com/mini-apiserver/mini-apiserver/registry"
)

// A policy refuses each write of a pod that is not by its user on a cluster, which would stall the pod's life.
func TestControllersWriteAsTheUsersOfACluster(t *testing.T) {
	controllertest.Run(t, "all", func(f *controllertest.Fixture) {
		f.Create("validatingadmissionpolicies", `{metadata: {name: p}, spec: {
		  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: ["*"], resources: [pods, "pods/*"]}]},
		  variables: [{name: write, expression: "request.operation + (has(request.subResource) ? '/' + request.subResource : '')"}],
		  validations: [{expression: "!('system:masters' in request.userInfo.groups)"}, {expression:
		    "variables.write + ' ' + request.userInfo.username in [
		      'CREATE system:serviceaccount:kube-system:replicaset-controller',
		      'CREATE/binding system:kube-scheduler',
		      'UPDATE/status system:node:sim-node-1',
		      'DELETE system:serviceaccount:kube-system:generic-garbage-collector',
		      'DELETE system:node:sim-node-1']"}]}}`)
		f.Create("validatingadmissionpolicybindings", "{metadata: {name: b}, spec: {policyName: p, validationActions: [Deny]}}")
		f.Create("nodes", `{metadata: {name: sim-node-1, labels: {mini-apiserver.io/simulated: "true"}}}`)

		f.Create("replicasets", `{metadata: {name: w}, spec: {selector: {matchLabels: {app: w}},
		  template: {metadata: {labels: {app: w}}, spec: {containers: [{name: c, image: a}]}}}}`)
		f.Expect("replicasets/w", "status.readyReplicas", "1")
		f.Delete("replicasets/w", metav1.DeletePropagationBackground)
		f.Expect("pods", "#", "0")
	})
}

func TestTheGarbageCollectorOrphansABindingThatItCouldNotMake(t *testing.T) {
	var options registry.Options
	options.RBAC = true
	controllertest.RunWith(t, "garbagecollector", options, func(f *controllertest.Fixture) {
		f.Create("configmaps", "metadata: {name: owner}")
		f.Create("rolebindings", "{metadata: {name: b, %s}, roleRef: {kind: ClusterRole, name: cluster-admin}}", f.OwnedBy("configmaps/owner"))
		f.Delete("configmaps/owner", metav1.DeletePropagationOrphan)
		f.ExpectNames("configmaps", "")
		f.Expect("rolebindings/b", "metadata.ownerReferences", "")
	})
}
