package apiutil

import (
	"encoding/json"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
)

// LocalPodAnnotation holds a [LocalPod], as JSON, on a Lease in kube-system.
const LocalPodAnnotation = "mini-apiserver.io/local-pod"

// LocalPod is a process on the server's machine that takes the webhook calls of the Services that would select a pod.
// It is announced by a Lease, so that one that is killed leaves no lasting effect.
type LocalPod struct {
	Namespace string            `json:"namespace"`
	Labels    map[string]string `json:"labels"`
	// NamedPorts are the container ports that a Service may target by name.
	NamedPorts map[string]int32 `json:"namedPorts,omitempty"`
	// Port, if set, takes the place of every target port.
	Port int32 `json:"port,omitempty"`
	// CABundle vouches for the process, beside a webhook's own.
	CABundle string `json:"caBundle"`
}

// LocalPodOf returns what a Lease announces, or nil if that is nothing or it has expired.
func LocalPodOf(lease *coordinationv1.Lease) *LocalPod {
	duration := time.Duration(Deref(lease.Spec.LeaseDurationSeconds)) * time.Second
	expired := time.Since(Deref(lease.Spec.RenewTime).Time) > duration
	pod := &LocalPod{}
	if expired || json.Unmarshal([]byte(lease.Annotations[LocalPodAnnotation]), pod) != nil {
		return nil
	}
	return pod
}
