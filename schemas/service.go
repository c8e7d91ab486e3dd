package schemas

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Service is the v1 Service as the server holds it: today's fields, and one
// documented field that k8s.io/api has dropped. It has no protobuf form of its
// own; use [Service.Core] for that.
type Service struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   ServiceSpec          `json:"spec,omitempty"`
	Status corev1.ServiceStatus `json:"status,omitempty"`
}

// ServiceSpec is today's spec plus deprecatedPublicIPs.
type ServiceSpec struct {
	corev1.ServiceSpec `json:",inline"`

	// DeprecatedPublicIPs is the 2015 name for external IPs.
	DeprecatedPublicIPs []string `json:"deprecatedPublicIPs,omitempty"`
}

// ServiceFrom wraps s, sharing its maps and slices.
func ServiceFrom(s *corev1.Service) *Service {
	return &Service{TypeMeta: s.TypeMeta, ObjectMeta: s.ObjectMeta, Spec: ServiceSpec{ServiceSpec: s.Spec}, Status: s.Status}
}

// Core returns s without the dropped field, sharing its maps and slices.
func (s *Service) Core() *corev1.Service {
	return &corev1.Service{TypeMeta: s.TypeMeta, ObjectMeta: s.ObjectMeta, Spec: s.Spec.ServiceSpec, Status: s.Status}
}

// DeepCopy returns a copy that shares nothing with s.
func (s *Service) DeepCopy() *Service {
	out := ServiceFrom(s.Core().DeepCopy())
	out.Spec.DeprecatedPublicIPs = slices.Clone(s.Spec.DeprecatedPublicIPs)
	return out
}

// DeepCopyObject implements runtime.Object.
func (s *Service) DeepCopyObject() runtime.Object { return s.DeepCopy() }
