// Package admission holds the built-in admission plugins, one to a file. Start reading at [Chain].
package admission

import (
	"github.com/mini-apiserver/mini-apiserver/registry/internal/admissionpolicy"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/webhook"
)

// Chain returns the plugins in the order in which kube-apiserver runs them.
func Chain() []kind.Plugin {
	return []kind.Plugin{
		namespaceLifecycle(),
		limitRanger(),
		serviceAccount(),
		taintNodesByCondition(),
		podSecurity(),
		priority(),
		defaultTolerationSeconds(),
		defaultStorageClass(),
		storageObjectInUseProtection(),
		persistentVolumeClaimResize(),
		runtimeClass(),
		certificateApproval(),
		certificateSigning(),
		certificateSubjectRestriction(),
		defaultIngressClass(),
		podTopologyLabels(),
		podResizeValidator(),
		admissionpolicy.Mutating(),
		webhook.Mutating(),
		admissionpolicy.Validating(),
		webhook.Validating(),
		resourceQuota(),
	}
}
