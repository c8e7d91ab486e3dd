package storage_test

import (
	"fmt"
	"strings"
	"testing"

	storagev1 "k8s.io/api/storage/v1"

	"github.com/mini-apiserver/mini-apiserver/validation/internal/ruletest"
)

func TestStorageGroupRules(t *testing.T) {
	version := storagev1.SchemeGroupVersion
	const zones = "{matchLabelExpressions: [{key: zone, values: [%s]}]}"
	ruletest.TemplateOf[storagev1.StorageClass](t, version, "provisioner: Example.test/Disk, %s").Creates(ruletest.Cases{
		"reclaimPolicy: Retain":  "",
		"reclaimPolicy: Recycle": "reclaimPolicy:NotSupported",
		"provisioner: a b":       "provisioner:Invalid",
		"parameters: {'': a}":    "parameters:Invalid",
		"parameters: {a: " + strings.Repeat("a", 256<<10) + "}":                "parameters:TooLong",
		fmt.Sprintf("allowedTopologies: ["+zones+", "+zones+"]", "a,b", "b,a"): "allowedTopologies[1].matchLabelExpressions:Duplicate",
		fmt.Sprintf("allowedTopologies: ["+zones+", "+zones+"]", "a,b", "a"):   "",
	}).Updates("", "", ruletest.Cases{
		"allowVolumeExpansion: true":                       "",
		"parameters: {a: b}, volumeBindingMode: Immediate": "parameters:Forbidden volumeBindingMode:Invalid",
	}).Warns("allowedTopologies: [{matchLabelExpressions: [{key: failure-domain.beta.kubernetes.io/zone}]}]", "topology.kubernetes.io/zone")
	ruletest.TemplateOf[storagev1.VolumeAttributesClass](t, version, "driverName: d, %s").Creates(ruletest.Cases{"": "parameters:Required"}).
		Updates("", "parameters: {a: b}", ruletest.Cases{"parameters: {a: c}": "parameters:Forbidden"})
	const inline = "inlineVolumeSpec: {accessModes: [ReadWriteOnce], csi: {driver: d, volumeHandle: h}, "
	ruletest.TemplateOf[storagev1.VolumeAttachment](t, version, "spec: {attacher: a, nodeName: m, source: {%s}}").Creates(ruletest.Cases{
		"":                                    "spec.source:Required",
		inline + "}":                          "",
		inline + "}, persistentVolumeName: p": "spec.source:Forbidden",
		inline + "accessModes: [x]}":          "spec.source.inlineVolumeSpec.accessModes:NotSupported",
		inline + "capacity: {storage: 1Gi}}":  "spec.source.inlineVolumeSpec.capacity:Forbidden",
	}).Updates("", "persistentVolumeName: p", ruletest.Cases{"persistentVolumeName: q": "spec:Invalid"})
	ruletest.TemplateOf[storagev1.CSIDriver](t, version, "spec: {%s}").Creates(ruletest.Cases{
		"tokenRequests: [{audience: a}, {audience: a, expirationSeconds: 599}]": "spec.tokenRequests[1].audience:Duplicate spec.tokenRequests[1].expirationSeconds:Invalid",
		"serviceAccountTokenInSecrets: true":                                    "spec.serviceAccountTokenInSecrets:Invalid",
	}).Updates("", "", ruletest.Cases{"podInfoOnMount: true": "", "attachRequired: true": "spec.attachRequired:Invalid"})
	ruletest.TemplateOf[storagev1.CSINode](t, version, "spec: {drivers: [%s]}").Updates("", "{name: a, nodeID: i}", ruletest.Cases{
		"{name: b, nodeID: j}":            "",
		"{name: a, nodeID: j}":            "spec.drivers:Invalid",
		"{name: b, nodeID: j}, {name: b}": "spec.drivers[1].name:Duplicate spec.drivers[1].nodeID:Required",
	})
	ruletest.TemplateOf[storagev1.CSIStorageCapacity](t, version, "storageClassName: c, %s").Updates("", "", ruletest.Cases{
		"capacity: 1Gi": "", "capacity: '-1'": "capacity:Invalid", "nodeTopology: {}": "nodeTopology:Invalid",
	})
}
