package volumes_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/mini-apiserver/mini-apiserver/validation/internal/ruletest"
)

func TestPersistentVolumeAndClaimRules(t *testing.T) {
	ruletest.TemplateOf[corev1.PersistentVolume](t, corev1.SchemeGroupVersion, "spec: {capacity: {storage: 1}, accessModes: [ReadWriteOnce], %s}").Creates(ruletest.Cases{
		"":                  "spec:Required",
		"local: {path: /a}": "spec.nodeAffinity:Required",
		"hostPath: {path: /a}, capacity: {cpu: 1}":                             "spec.capacity:NotSupported",
		"hostPath: {path: /a}, accessModes: [ReadWriteOnce, ReadWriteOncePod]": "spec.accessModes:Forbidden",
		"hostPath: {path: //}, persistentVolumeReclaimPolicy: Recycle":         "spec.persistentVolumeReclaimPolicy:Forbidden",
	}).Updates("", "csi: {driver: d, volumeHandle: h}", ruletest.Cases{
		"csi: {driver: d, volumeHandle: h, controllerExpandSecretRef: {name: a, namespace: b}}": "",
		"csi: {driver: d, volumeHandle: i}":                                                     "spec.persistentvolumesource:Forbidden",
	})
	const claim = "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 5}}, %s}"
	ruletest.TemplateOf[corev1.PersistentVolumeClaim](t, corev1.SchemeGroupVersion, claim).Creates(ruletest.Cases{
		"storageClassName: ''":                   "",
		"resources: {requests: {storage: 0}}":    "spec.resources[storage]:Invalid",
		"dataSourceRef: {kind: Secret, name: a}": "spec.dataSourceRef:Invalid",
	}).Updates("", "", ruletest.Cases{
		"volumeName: v, storageClassName: c":  "",
		"resources: {requests: {storage: 6}}": "spec:Forbidden",
	})
	ruletest.TemplateOf[corev1.PersistentVolumeClaim](t, corev1.SchemeGroupVersion, claim+", status: {phase: Bound, capacity: {storage: 3}}").Updates("", "", ruletest.Cases{
		"resources: {requests: {storage: 4}}, volumeAttributesClassName: c": "",
		"resources: {requests: {storage: 3}}":                               "spec.resources.requests.storage:Forbidden",
	})
}
