package pods_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/mini-apiserver/mini-apiserver/validation"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/ruletest"
)

func podYAML(t *testing.T, text string) ruletest.Template {
	return ruletest.TemplateOf[corev1.Pod](t, corev1.SchemeGroupVersion, text)
}

func podSpecYAML(t *testing.T) ruletest.Template {
	return podYAML(t, "spec: {containers: [{name: c, image: i}], %s}")
}

func TestPodContainerRules(t *testing.T) {
	podYAML(t, "spec: {volumes: [{name: v, emptyDir: {}}], containers: [{name: c, image: i, %s}]}").Creates(ruletest.Cases{
		"":                            "",
		"name: C":                     "~.name:Invalid",
		"image: ' i'":                 "~.image:Invalid",
		"ports: [{containerPort: 0}]": "~.ports[0].containerPort:Required",
		"ports: [{containerPort: 1, hostPort: 1}, {containerPort: 2, hostPort: 1}]":                    "~.ports[1].hostPort:Duplicate",
		"env: [{name: a, valueFrom: {}}]":                                                              "~.env[0].valueFrom:Invalid",
		`env: [{name: a, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: "metadata.labels['a']"}}}]`: "",
		"env: [{name: a, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: metadata.labels}}}]":        "~.env[0].valueFrom.fieldRef.fieldPath:NotSupported",
		"env: [{name: a, valueFrom: {resourceFieldRef: {resource: limits.cpu, divisor: 1Ki}}}]":        "~.env[0].valueFrom.resourceFieldRef.divisor:Invalid",
		"env: [{name: a, valueFrom: {fileKeyRef: {volumeName: w, path: p, key: k}}}]":                  "~.env[0].valueFrom.fileKeyRef.volumeName:NotFound",
		"envFrom: [{}]": "~.envFrom:Invalid",
		"resources: {limits: {cpu: 1}, requests: {cpu: 2}}":                               "~.resources.requests:Invalid",
		"resources: {requests: {a.io/b: 1}}":                                              "~.resources.limits:Required",
		"resources: {limits: {a.io/b: 0.5}}":                                              "~.resources.limits[a.io/b]:Invalid",
		"resources: {limits: {pods: 1}}":                                                  "~.resources.limits[pods]:Invalid",
		"resources: {limits: {hugepages-2Mi: 3Mi}}":                                       "~.resources.limits[hugepages-2Mi]:Invalid ~.resources:Forbidden",
		"resources: {claims: [{name: x}]}":                                                "~.resources.claims[0]:NotFound",
		"volumeMounts: [{name: w, mountPath: /a}]":                                        "~.volumeMounts[0].name:NotFound",
		"volumeMounts: [{name: v, mountPath: /a, subPath: ../b}]":                         "~.volumeMounts[0].subPath:Invalid",
		"volumeMounts: [{name: v, mountPath: /a, mountPropagation: Bidirectional}]":       "~.volumeMounts.mountPropagation:Forbidden",
		"volumeDevices: [{name: v, devicePath: /a}]":                                      "~.volumeDevices[0].name:Invalid",
		"livenessProbe: {}":                                                               "~.livenessProbe:Required",
		"livenessProbe: {grpc: {port: 1}, successThreshold: 2}":                           "~.livenessProbe.successThreshold:Invalid",
		"readinessProbe: {grpc: {port: 1}, tcpSocket: {port: 1}}":                         "~.readinessProbe.grpc:Forbidden",
		"lifecycle: {preStop: {sleep: {seconds: 99}}}":                                    "~.lifecycle.preStop.sleep:Invalid",
		"lifecycle: {stopSignal: SIGTERM}":                                                "~.lifecycle.stopSignal:Forbidden",
		"restartPolicyRules: [{action: Restart, exitCodes: {operator: In, values: [1]}}]": "~.restartPolicy:Required",
		"securityContext: {privileged: true, allowPrivilegeEscalation: false}":            "~.securityContext:Invalid",
		"securityContext: {procMount: Unmasked}":                                          "~.securityContext.procMount:Invalid",
		"securityContext: {seccompProfile: {type: Localhost}}":                            "~.securityContext.seccompProfile.localhostProfile:Required",
		`securityContext: {windowsOptions: {runAsUserName: 'a\b'}}`:                       "",
		`securityContext: {windowsOptions: {runAsUserName: 'a\b\c'}}`:                     "~.securityContext.windowsOptions.runAsUserName:Invalid",
	}.Below("spec.containers[0]")).
		Warns("env: [{name: a}, {name: a}]", "hides previous definition").
		Warns("resources: {limits: {memory: 100m}}", "fractional byte value").
		Warns("ports: [{containerPort: 1}, {containerPort: 1}]", "duplicate port definition")
}

func TestPodSpecRules(t *testing.T) {
	podSpecYAML(t).Creates(ruletest.Cases{
		"containers: []":                        "~.containers:Required",
		"initContainers: [{name: c, image: i}]": "~.initContainers[0].name:Duplicate",
		"initContainers: [{name: d, image: i, startupProbe: {grpc: {port: 1}}}]":                        "~.initContainers[0].startupProbe:Forbidden",
		"initContainers: [{name: d, image: i, startupProbe: {grpc: {port: 1}}, restartPolicy: Always}]": "",
		"ephemeralContainers: [{name: d, image: i}]":                                                    "~.ephemeralContainers:Forbidden",
		"dnsPolicy: None":                                                "~.dnsConfig:Required",
		"dnsConfig: {searches: [_a.b., ., '-']}":                         "~.dnsConfig.searches[2]:Invalid",
		"hostPID: true, shareProcessNamespace: true":                     "~.shareProcessNamespace:Invalid",
		"hostUsers: false, hostIPC: true":                                "~.hostIPC:Forbidden",
		"hostNetwork: true, hostnameOverride: a":                         "~.hostnameOverride:Forbidden",
		"hostNetwork: true, securityContext: {sysctls: [{name: net.a}]}": "~.securityContext.sysctls[0].name:Invalid",
		"os: {name: windows}, securityContext: {runAsUser: 1}":           "~.securityContext.runAsUser:Forbidden",
		"securityContext: {windowsOptions: {hostProcess: true}}":         "~.hostNetwork:Invalid",
		"nodeName: node, schedulingGates: [{name: g}]":                   "~.nodeName:Forbidden",
		"tolerations: [{value: v}]":                                      "~.tolerations[0].operator:Invalid",
		"tolerations: [{key: k, tolerationSeconds: 1}]":                  "~.tolerations[0].effect:Invalid",
		"resourceClaims: [{name: a}]":                                    "~.resourceClaims[0]:Invalid",
		"resources: {limits: {ephemeral-storage: 1}}":                    "~.resources.limits[ephemeral-storage]:NotSupported",
		"evictionResponders: [{name: a.k8s.io/b, priority: 1000}]":       "~.evictionResponders[0].name:Invalid",
		"topologySpreadConstraints: [{maxSkew: 1, topologyKey: z, whenUnsatisfiable: ScheduleAnyway, minDomains: 1}]": "~.topologySpreadConstraints[0].minDomains:Invalid",
	}.Below("spec")).Warns("nodeSelector: {beta.kubernetes.io/os: linux}", `use "kubernetes.io/os"`)

	podYAML(t, "spec: {containers: [{name: c, image: i, securityContext: {appArmorProfile: {type: Unconfined}}}]}, metadata: {name: a, annotations: {%s}}").Creates(ruletest.Cases{
		"container.apparmor.security.beta.kubernetes.io/c: unconfined":      "",
		"container.apparmor.security.beta.kubernetes.io/c: runtime/default": "spec.containers[0].securityContext.appArmorProfile.type:Forbidden",
		"controller.kubernetes.io/pod-deletion-cost: '01'":                  "~[controller.kubernetes.io/pod-deletion-cost]:Invalid",
		"kubernetes.io/config.mirror: x":                                    "~[kubernetes.io/config.mirror]:Invalid",
	}.Below("metadata.annotations"))
}

func TestPodVolumeRules(t *testing.T) {
	podYAML(t, "spec: {containers: [{name: c, image: i}], volumes: [{name: v, %s}]}").Creates(ruletest.Cases{
		"emptyDir: {}, hostPath: {path: /}":                                       "~.hostPath:Forbidden",
		"gcePersistentDisk: {}":                                                   "~.gcePersistentDisk.pdName:Required",
		"secret: {secretName: s, items: [{key: k, path: ..a}]}":                   "~.secret.items[0].path:Invalid",
		"configMap: {name: m, defaultMode: 512}":                                  "~.configMap.defaultMode:Invalid",
		"downwardAPI: {items: [{path: p}]}":                                       "~.downwardAPI:Required",
		"iscsi: {targetPortal: p, iqn: 'iqn.2020-01.a:b'}":                        "",
		"iscsi: {targetPortal: p, iqn: 'iqn.2020-01.a:b', chapAuthSession: true}": "~.iscsi.secretRef:Required",
		"fc: {targetWWNs: [w]}":                                                   "~.fc.lun:Required",
		"flexVolume: {driver: d, options: {a.k8s.io/b: c}}":                       "~.flexVolume.options:Invalid",
		"azureDisk: {diskName: d, diskURI: 'https://a', kind: Managed}":           "~.azureDisk.diskURI:Invalid",
		"image: {}": "~.image.reference:Required",
		"projected: {sources: [{serviceAccountToken: {path: t}}]}":                                   "~.projected.sources[0].serviceAccountToken:Forbidden",
		"projected: {sources: [{secret: {name: s, items: [{key: a, path: p}, {key: b, path: p}]}}]}": "~.projected:Invalid",
		"ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce]}}}":                   "~.ephemeral.volumeClaimTemplate.spec.resources[storage]:Required",
	}.Below("spec.volumes[0]")).
		Warns("gitRepo: {repository: r}", "deprecated").
		Warns("secret: {items: [{path: a}, {path: a-b}, {path: a/b}]}", `overlapping paths: "a" with "a/b"`)
}

func TestPodUpdateRules(t *testing.T) {
	const gated = "schedulingGates: [{name: g}], "
	const sized = "containers: [{name: c, image: i, resources: {requests: "
	podSpecYAML(t).Updates("", "", ruletest.Cases{
		"containers: [{name: c, image: j}], activeDeadlineSeconds: 1, tolerations: [{operator: Exists}]": "",
		"containers: [{name: c, image: i}, {name: d, image: i}]":                                         "spec.containers:Forbidden",
		"nodeSelector: {a: b}": "spec:Forbidden",
		gated:                  "spec.schedulingGates[0].name:Forbidden",
	}).Updates("", "activeDeadlineSeconds: 5, tolerations: [{key: k}]", ruletest.Cases{
		"": "spec.activeDeadlineSeconds:Invalid spec.tolerations:Forbidden",
	}).Updates("", gated+"nodeSelector: {a: b}", ruletest.Cases{
		"nodeSelector: {a: b, c: d}, affinity: {nodeAffinity: {}}": "",
		"nodeSelector: {a: c}": "spec.nodeSelector:Invalid",
	}).Updates("ephemeralcontainers", "ephemeralContainers: [{name: d, image: i}]", ruletest.Cases{
		"ephemeralContainers: [{name: d, image: i}, {name: e, image: i, targetContainerName: c}]":      "",
		"ephemeralContainers: [{name: d, image: i}, {name: e, image: i, ports: [{containerPort: 1}]}]": "spec.ephemeralContainers[1].ports:Forbidden",
		"": "spec.ephemeralContainers:Forbidden",
	}).Updates("resize", sized+"{cpu: 1}}}]", ruletest.Cases{
		sized + "{cpu: 2, memory: 1}}}]":            "",
		sized + "{memory: 1}}}]":                    "spec.containers[0].resources.requests:Forbidden",
		sized + "{cpu: 1, ephemeral-storage: 1}}}]": "spec:Forbidden",
	})
	podYAML(t, "spec: {restartPolicy: Never, containers: [{name: c, image: i}]}, status: {%s}").
		Updates("status", "containerStatuses: [{name: c, state: {terminated: {exitCode: 1}}}]", ruletest.Cases{
			"podIPs: [{ip: 192.0.2.1}, {ip: '2001:db8::1'}]":       "",
			"podIPs: [{ip: 192.0.2.1}, {ip: 192.0.2.2}]":           "status.podIPs:Invalid",
			"hostIPs: [{ip: 192.0.2.1}]":                           "status.hostIPs[0].ip:Invalid",
			"qosClass: Guaranteed":                                 "status.qosClass:Invalid",
			"conditions: [{type: 'a b'}]":                          "status.conditions[0].type:Invalid",
			"containerStatuses: [{name: c, state: {running: {}}}]": "status.containerStatuses[0].state:Forbidden",
		})
}

func BenchmarkCheckPod(b *testing.B) {
	pod := &corev1.Pod{}
	if err := yaml.Unmarshal([]byte(`{apiVersion: v1, kind: Pod, metadata: {name: a, labels: {app: a}}, spec: {
		volumes: [{name: v, configMap: {name: m}}],
		containers: [{name: c, image: i, ports: [{name: http, containerPort: 80}], env: [{name: A, value: b}],
			volumeMounts: [{name: v, mountPath: /v}], readinessProbe: {httpGet: {port: http}},
			resources: {limits: {cpu: 1, memory: 1Gi}, requests: {cpu: 1, memory: 1Gi}}}]}}`), pod); err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		if errs := validation.Validate(validation.Change{Object: pod}); len(errs) > 0 {
			b.Fatal(errs)
		}
	}
}
