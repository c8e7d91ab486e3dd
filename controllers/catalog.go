package controllers

import (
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
}

// catalog names the controllers, as kube-controller-manager does where it has the same one.
func catalog() []controller {
	return []controller{
		{"namespace", housekeeping.Namespaces},
		{"serviceaccount", housekeeping.ServiceAccounts},
		{"serviceaccount-token", credentials.Tokens},
		{"csrsigning", credentials.Signer},
		{"root-ca-cert-publisher", housekeeping.RootCA},
		{"garbagecollector", housekeeping.GarbageCollector},
		{"resourcequota", housekeeping.Quotas},
		{"validatingadmissionpolicy-status", admissionregistration.PolicyStatus},
		{"replicationcontroller", apps.ReplicationControllers},
		{"replicaset", apps.ReplicaSets},
		{"deployment", apps.Deployments},
		{"statefulset", apps.StatefulSets},
		{"daemonset", apps.DaemonSets},
		{"job", batch.Jobs},
		{"ttl-after-finished", batch.TTLAfterFinished},
		{"cronjob", batch.CronJobs},
		{"disruption", disruption.PodDisruptionBudgets},
		{"horizontalpodautoscaling", autoscaling.HorizontalPodAutoscalers},
		{"endpoint", services.Endpoints},
		{"endpointslice", services.EndpointSlices},
		{"endpointslicemirroring", services.Mirroring},
		{"service-lb", services.LoadBalancers},
		{"persistentvolume-binder", volumes.Binder},
		{"volume-protection", volumes.Protection},
		{"ephemeral-volume", volumes.Ephemeral},
		{"simulated-provisioner", volumes.Provisioner},
		{"apiservice-availability", apiservices.Availability},
		{"scheduler", scheduler.SetUp},
		{"simulated-nodes", simulator.SetUp},
		{"nodelifecycle", nodelifecycle.Lifecycle},
		{"taint-eviction", nodelifecycle.TaintEviction},
		{"podgc", nodelifecycle.PodGC},
	}
}
