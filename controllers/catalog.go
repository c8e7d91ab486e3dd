package controllers

import (
	"slices"

	authenticationv1 "k8s.io/api/authentication/v1"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/admissionregistration"
	"github.com/mini-apiserver/mini-apiserver/controllers/internal/apiservices"
	"github.com/mini-apiserver/mini-apiserver/controllers/internal/apps"
	"github.com/mini-apiserver/mini-apiserver/controllers/internal/autoscaling"
	"github.com/mini-apiserver/mini-apiserver/controllers/internal/batch"
	"github.com/mini-apiserver/mini-apiserver/controllers/internal/credentials"
	"github.com/mini-apiserver/mini-apiserver/controllers/internal/disruption"
	"github.com/mini-apiserver/mini-apiserver/controllers/internal/housekeeping"
	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/controllers/internal/nodelifecycle"
	"github.com/mini-apiserver/mini-apiserver/controllers/internal/scheduler"
	"github.com/mini-apiserver/mini-apiserver/controllers/internal/services"
	"github.com/mini-apiserver/mini-apiserver/controllers/internal/simulator"
	"github.com/mini-apiserver/mini-apiserver/controllers/internal/volumes"
)

type controller struct {
	name  string
	setUp func(*loop.Manager)
	// user is who it writes as on a cluster. Nil is the controller manager itself.
	user *loop.User
}

// UserOf returns who a controller writes as. It must be one that has a user of its own.
func UserOf(name string) authenticationv1.UserInfo {
	all := catalog()
	return *all[slices.IndexFunc(all, func(c controller) bool { return c.name == name })].user
}

// catalog names the controllers, as kube-controller-manager does where it has the same one.
func catalog() []controller {
	account := loop.ServiceAccount
	return []controller{
		{"namespace", housekeeping.Namespaces, account("namespace-controller")},
		{"serviceaccount", housekeeping.ServiceAccounts, account("service-account-controller")},
		{"serviceaccount-token", credentials.Tokens, nil},
		{"csrsigning", credentials.Signer, nil},
		{"root-ca-cert-publisher", housekeeping.RootCA, account("root-ca-cert-publisher")},
		{"garbagecollector", housekeeping.GarbageCollector, account("generic-garbage-collector")},
		{"resourcequota", housekeeping.Quotas, account("resourcequota-controller")},
		{"validatingadmissionpolicy-status", admissionregistration.PolicyStatus, account("validatingadmissionpolicy-status-controller")},
		{"replicationcontroller", apps.ReplicationControllers, account("replication-controller")},
		{"replicaset", apps.ReplicaSets, account("replicaset-controller")},
		{"deployment", apps.Deployments, account("deployment-controller")},
		{"statefulset", apps.StatefulSets, account("statefulset-controller")},
		{"daemonset", apps.DaemonSets, account("daemon-set-controller")},
		{"job", batch.Jobs, account("job-controller")},
		{"ttl-after-finished", batch.TTLAfterFinished, account("ttl-after-finished-controller")},
		{"cronjob", batch.CronJobs, account("cronjob-controller")},
		{"disruption", disruption.PodDisruptionBudgets, account("disruption-controller")},
		{"horizontalpodautoscaling", autoscaling.HorizontalPodAutoscalers, account("horizontal-pod-autoscaler")},
		{"endpoint", services.Endpoints, account("endpoint-controller")},
		{"endpointslice", services.EndpointSlices, account("endpointslice-controller")},
		{"endpointslicemirroring", services.Mirroring, account("endpointslicemirroring-controller")},
		{"service-lb", services.LoadBalancers, account("service-controller")},
		{"persistentvolume-binder", volumes.Binder, account("persistent-volume-binder")},
		{"volume-protection", volumes.Protection, nil},
		{"ephemeral-volume", volumes.Ephemeral, account("ephemeral-volume-controller")},
		{"simulated-provisioner", volumes.Provisioner, nil},
		{"apiservice-availability", apiservices.Availability, nil},
		{"scheduler", scheduler.SetUp, loop.Scheduler()},
		{"simulated-nodes", simulator.SetUp, nil}, // it names each node itself
		{"nodelifecycle", nodelifecycle.Lifecycle, account("node-controller")},
		{"taint-eviction", nodelifecycle.TaintEviction, account("node-controller")},
		{"podgc", nodelifecycle.PodGC, account("pod-garbage-collector")},
	}
}
