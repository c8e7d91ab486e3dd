package services

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

// deleteEndpoints stages the deletion of the Endpoints that share a Service's name, whoever wrote them.
func deleteEndpoints(w *kind.Write) error {
	const stored = "endpoints"
	endpoints := kind.Get[corev1.Endpoints](w.Cluster, stored, w.Namespace, w.Name) //nolint:staticcheck // still served
	if endpoints == nil || endpoints.DeletionTimestamp != nil {
		return nil
	}
	if len(endpoints.Finalizers) == 0 {
		w.Expect(kind.KeyOf(stored, endpoints), kind.RevisionOf(endpoints))
		w.Stage(kind.KeyOf(stored, endpoints), nil)
		return nil
	}
	endpoints = endpoints.DeepCopy()
	endpoints.DeletionTimestamp, endpoints.DeletionGracePeriodSeconds = new(metav1.Now()), new(int64(0))
	return w.StageObject(stored, endpoints)
}
