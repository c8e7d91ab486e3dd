package validation_test

import (
	"strings"
	"testing"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/mini-apiserver/mini-apiserver/validation"
)

// workloadCase is a valid object after a merge patch, and its faults as "path Reason, path Reason".
// A case with old is an update from the object with that patch, and its own patch comes on top.
type workloadCase struct{ name, old, patch, want string }

const (
	workloadMetadata = `metadata: {name: a, namespace: default, uid: u, resourceVersion: "1"}`
	workloadTemplate = `{metadata: {labels: {app: a}}, spec: {restartPolicy: Always, dnsPolicy: ClusterFirst, terminationGracePeriodSeconds: 30,
  containers: [{name: main, image: app, imagePullPolicy: Always, terminationMessagePolicy: File}]}}`
	replicatedSpec = `spec: {selector: {matchLabels: {app: a}}, template: ` + workloadTemplate + `}`
	asItIs         = "{}"
)

func mergedWorkload[T any](t *testing.T, layers ...string) runtime.Object {
	t.Helper()
	merged := []byte("{}")
	for _, layer := range layers {
		patch, err := yaml.YAMLToJSON([]byte(layer))
		if err == nil {
			merged, err = jsonpatch.MergePatch(merged, patch)
		}
		if err != nil {
			t.Fatalf("%s: %v", layer, err)
		}
	}
	object := new(T)
	if err := yaml.UnmarshalStrict(merged, object); err != nil {
		t.Fatal(err)
	}
	return any(object).(runtime.Object)
}

// checkWorkloads sends an update through the status subresource if its patch begins with the status.
func checkWorkloads[T any](t *testing.T, base []string, cases []workloadCase) {
	for _, c := range append(cases, workloadCase{name: "valid", patch: asItIs}, workloadCase{name: "unchanged", old: asItIs, patch: asItIs}) {
		t.Run(c.name, func(t *testing.T) {
			layers, change := append([]string{workloadMetadata}, base...), validation.Change{Namespaced: true}
			if c.old != "" {
				layers = append(layers, c.old)
				change.Old = mergedWorkload[T](t, layers...)
			}
			if strings.HasPrefix(c.patch, "status:") {
				change.Subresource = "status"
			}
			change.Object = mergedWorkload[T](t, append(layers, c.patch)...)
			errs := validation.Validate(change)
			if got := strings.ReplaceAll(strings.Join(namesOf(errs), ", "), ":", " "); got != c.want {
				t.Errorf("got %q, want %q\n%v", got, c.want, errs)
			}
		})
	}
}

func TestReplicationControllerRules(t *testing.T) {
	base := []string{"{apiVersion: v1, kind: ReplicationController}", "spec: {selector: {app: a}, template: " + workloadTemplate + "}"}
	checkWorkloads[corev1.ReplicationController](t, base, []workloadCase{
		{"no template", "", "spec: {template: null}", "spec.template Required"},
		{"no selector", "", "spec: {selector: null}", "spec.selector Required"},
		{"other labels", "", "spec: {selector: {app: b}}", "spec.template.metadata.labels Invalid"},
		{"the selector may change", asItIs, "spec: {selector: {app: b}, template: {metadata: {labels: {app: b}}}}", ""},
		{"more labelled than exist", asItIs, "status: {fullyLabeledReplicas: 1}", "status.fullyLabeledReplicas Invalid"},
	})
}

func TestReplicaSetRules(t *testing.T) {
	checkWorkloads[appsv1.ReplicaSet](t, []string{"{apiVersion: apps/v1, kind: ReplicaSet}", replicatedSpec}, []workloadCase{
		{"negative replicas", "", "spec: {replicas: -1}", "spec.replicas Invalid"},
		{"empty selector", "", "spec: {selector: {matchLabels: null}}", "spec.selector Invalid"},
		{"no selector", "", "spec: {selector: null}", "spec.selector Required, spec.template.metadata.labels Invalid"},
		{"pods that end", "", "spec: {template: {spec: {restartPolicy: Never, activeDeadlineSeconds: 1}}}",
			"spec.template.spec.activeDeadlineSeconds Forbidden, spec.template.spec.restartPolicy NotSupported"},
		{"new selector", asItIs, "spec: {selector: {matchLabels: {app: b}}, template: {metadata: {labels: {app: b}}}}", "spec.selector Invalid"},
		{"available but not ready", asItIs, "status: {replicas: 1, availableReplicas: 1}", "status.availableReplicas Invalid"},
	})
}

func TestDeploymentRules(t *testing.T) {
	base := []string{"{apiVersion: apps/v1, kind: Deployment}", replicatedSpec,
		"spec: {strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 25%, maxUnavailable: 25%}}}"}
	checkWorkloads[appsv1.Deployment](t, base, []workloadCase{
		{"a surge may pass 100%", "", "spec: {strategy: {rollingUpdate: {maxSurge: 200%}}}", ""},
		{"unavailable may not", "", "spec: {strategy: {rollingUpdate: {maxUnavailable: 101%}}}", "spec.strategy.rollingUpdate.maxUnavailable Invalid"},
		{"no room to roll", "", "spec: {strategy: {rollingUpdate: {maxSurge: 0%, maxUnavailable: 0}}}", "spec.strategy.rollingUpdate.maxUnavailable Invalid"},
		{"recreate with rolling", "", "spec: {strategy: {type: Recreate}}", "spec.strategy.rollingUpdate Forbidden"},
		{"unknown strategy", "", "spec: {strategy: {type: Other}}", "spec.strategy NotSupported"},
		{"deadline too soon", "", "spec: {minReadySeconds: 5, progressDeadlineSeconds: 5}", "spec.progressDeadlineSeconds Invalid"},
		{"collisions forgotten", "status: {collisionCount: 2}", "status: {collisionCount: null}", "status.collisionCount Invalid"},
	})
}

func TestDaemonSetRules(t *testing.T) {
	base := []string{"{apiVersion: apps/v1, kind: DaemonSet}", replicatedSpec,
		"spec: {updateStrategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}}"}
	checkWorkloads[appsv1.DaemonSet](t, base, []workloadCase{
		{"both", "", "spec: {updateStrategy: {rollingUpdate: {maxSurge: 1}}}", "spec.updateStrategy.rollingUpdate.maxSurge Invalid"},
		{"neither", "", "spec: {updateStrategy: {rollingUpdate: {maxUnavailable: 0}}}", "spec.updateStrategy.rollingUpdate.maxUnavailable Required"},
		{"on delete ignores them", "", "spec: {updateStrategy: {type: OnDelete, rollingUpdate: {maxSurge: -1}}}", ""},
	})
}

func TestStatefulSetRules(t *testing.T) {
	const mountsData = `spec: {template: {spec: {containers: [{name: main, image: app, imagePullPolicy: Always, terminationMessagePolicy: File,
  volumeMounts: [{name: data, mountPath: /data}]}]}}}`
	base := []string{"{apiVersion: apps/v1, kind: StatefulSet}", replicatedSpec, mountsData, `spec: {updateStrategy: {type: RollingUpdate},
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}`}
	checkWorkloads[appsv1.StatefulSet](t, base, []workloadCase{
		{"a mount needs its claim", "", "spec: {volumeClaimTemplates: null}", "spec.template.spec.containers[0].volumeMounts[0].name NotFound"},
		{"a claim's name must suit a volume", "", "spec: {template: " + workloadTemplate + `, volumeClaimTemplates: [{metadata: {name: a.b},
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}`, "spec.template.spec.volumes[0].name Invalid"},
		{"dotted name", "", "metadata: {name: a.b}", "metadata.name Invalid"},
		{"on delete with rolling", "", "spec: {updateStrategy: {type: OnDelete, rollingUpdate: {}}}", "spec.updateStrategy.rollingUpdate Invalid"},
		{"what may change", asItIs, "spec: {replicas: 3, ordinals: {start: 1}, minReadySeconds: 1, revisionHistoryLimit: 1}", ""},
		{"what may not", asItIs, "spec: {serviceName: other}", "spec Forbidden"},
	})
}

func TestControllerRevisionRules(t *testing.T) {
	checkWorkloads[appsv1.ControllerRevision](t, []string{"{apiVersion: apps/v1, kind: ControllerRevision, data: {k: v}}"}, []workloadCase{
		{"no data", "", "data: null", "data Required"},
		{"new number", asItIs, "revision: 2", ""},
		{"new data", asItIs, "data: {k: w}", "data Invalid"},
	})
}

func jobLayers(more ...string) []string {
	return append([]string{"{apiVersion: batch/v1, kind: Job}", replicatedSpec,
		"spec: {manualSelector: true, completionMode: Indexed, completions: 6, parallelism: 2, template: {spec: {restartPolicy: Never}}}"}, more...)
}

func TestJobSpecRules(t *testing.T) {
	onFailure := func(rule string) string { return "spec: {podFailurePolicy: {rules: [" + rule + "]}}" }
	onSuccess := func(rule string) string { return "spec: {successPolicy: {rules: [" + rule + "]}}" }
	const failureRule, successRule = "spec.podFailurePolicy.rules[0]", "spec.successPolicy.rules[0]"
	const placed = "spec: {template: {spec: {nodeSelector: {disk: ssd}}}}"
	checkWorkloads[batchv1.Job](t, jobLayers(), []workloadCase{
		{"restarts for ever", "", "spec: {template: {spec: {restartPolicy: Always}}}", "spec.template.spec.restartPolicy Required"},
		{"indexed without completions", "", "spec: {completions: null}", "spec.completions Required"},
		{"host names too long", "", "metadata: {name: " + strings.Repeat("a", 62) + "}", "metadata.name Invalid"},
		{"limit per index without indexes", "", "spec: {completionMode: NonIndexed, backoffLimitPerIndex: 1}", "spec.backoffLimitPerIndex Invalid"},
		{"failed indexes without a limit", "", "spec: {maxFailedIndexes: 1}", "spec.backoffLimitPerIndex Required"},
		{"very many indexes", "", "spec: {completions: 100001, backoffLimitPerIndex: 1}", "spec.maxFailedIndexes Required"},
		{"manager without a domain", "", "spec: {managedBy: me}", "spec.managedBy Invalid"},
		{"alpha scheduling", "", "spec: {scheduling: {}}", "spec.scheduling Forbidden"},

		{"rule on nothing", "", onFailure("{action: Ignore}"), failureRule + " Invalid"},
		{"fail index without a limit", "", onFailure("{action: FailIndex, onExitCodes: {operator: In, values: [1]}}"), failureRule + ".action Invalid"},
		{"bad exit codes", "", onFailure("{action: Count, onExitCodes: {containerName: other, operator: In, values: [1, 0]}}"),
			failureRule + ".onExitCodes.containerName Invalid, " + failureRule + ".onExitCodes.values Invalid, " + failureRule + ".onExitCodes.values[1] Invalid"},
		{"success on enough indexes", "", onSuccess("{succeededIndexes: '0,2-3', succeededCount: 3}"), ""},
		{"success on too few", "", onSuccess("{succeededIndexes: '0,2-3', succeededCount: 4}"), successRule + ".succeededCount Invalid"},
		{"index out of range", "", onSuccess("{succeededIndexes: 0-6}"), successRule + ".succeededIndexes Invalid"},
		{"indexes out of order", "", onSuccess("{succeededIndexes: '0-2,2'}"), successRule + ".succeededIndexes Invalid"},

		{"completions alone", asItIs, "spec: {completions: 7}", "spec.completions Invalid"},
		{"completions with parallelism", asItIs, "spec: {completions: 7, parallelism: 7}", ""},
		{"placing a running job", asItIs, placed, "spec.template Invalid"},
		{"placing a queued job", "spec: {suspend: true}", placed, ""},
		{"placing a paused job", "{spec: {suspend: true}, status: {startTime: '2020-01-01T00:00:00Z'}}", placed, "spec.template Invalid"},
	})
}

func TestJobStatusRules(t *testing.T) {
	holding := func(fields string, conditions ...string) string {
		return "status: {" + fields + "conditions: [{status: 'True', type: " + strings.Join(conditions, "}, {status: 'True', type: ") + "}]}"
	}
	const ended = "completionTime: '2020-01-01T01:00:00Z', "
	complete := holding(ended, "SuccessCriteriaMet", "Complete")
	base := jobLayers("{spec: {backoffLimitPerIndex: 1}, status: {startTime: '2020-01-01T00:00:00Z', succeeded: 1, failed: 1}}")
	checkWorkloads[batchv1.Job](t, base, []workloadCase{
		{"complete", asItIs, complete, ""},
		{"failed", asItIs, holding("", "FailureTarget", "Failed"), ""},
		{"complete unannounced", asItIs, holding(ended, "Complete"), "status.conditions Invalid"},
		{"failed unannounced", asItIs, holding("", "Failed"), "status.conditions Invalid"},
		{"both ways", asItIs, holding("", "FailureTarget", "SuccessCriteriaMet"), "status.conditions Invalid"},
		{"complete without a time", asItIs, holding("", "SuccessCriteriaMet", "Complete"), "status.completionTime Required"},
		{"a time without completing", asItIs, "status: {" + ended + "}", "status.completionTime Invalid"},
		{"finished with pods left", complete, "status: {active: 1, terminating: 1, uncountedTerminatedPods: {failed: [a]}}",
			"status.active Invalid, status.terminating Invalid, status.uncountedTerminatedPods Invalid"},
		{"outcome withdrawn", holding("", "FailureTarget"), "status: {conditions: null}", "status.conditions Invalid"},
		{"counters fall", asItIs, "status: {succeeded: 0, failed: 0}", "status.failed Invalid, status.succeeded Invalid"},
		{"an elastic job shrinks", "spec: {parallelism: 6}", "status: {succeeded: 0}", ""},
		{"start removed", asItIs, "status: {startTime: null}", "status.startTime Required"},
		{"start removed while suspended", "spec: {suspend: true}", "status: {startTime: null}", ""},
		{"more ready than active", asItIs, "status: {ready: 1}", "status.ready Invalid"},
		{"a pod counted twice", asItIs, "status: {uncountedTerminatedPods: {succeeded: [a], failed: [a]}}", "status.uncountedTerminatedPods.failed[0] Duplicate"},
		{"indexes overlap", asItIs, "status: {completedIndexes: '0,2-4', failedIndexes: '1,3'}", "status.failedIndexes Invalid"},
		{"indexes interleave", asItIs, "status: {completedIndexes: '0,2-4', failedIndexes: '1,5'}", ""},
		{"indexes left by a larger spec", "status: {completedIndexes: '9'}", "status: {active: 1}", ""},
	})
}

func TestCronJobRules(t *testing.T) {
	base := []string{"{apiVersion: batch/v1, kind: CronJob}", "spec: {schedule: '@daily', jobTemplate: {spec: {template: " + workloadTemplate + "}}}",
		"spec: {timeZone: Europe/Rome, jobTemplate: {spec: {template: {spec: {restartPolicy: OnFailure}}}}}"}
	checkWorkloads[batchv1.CronJob](t, base, []workloadCase{
		{"no such minute", "", "spec: {schedule: '61 * * * *'}", "spec.schedule Invalid"},
		{"only a zone", "", "spec: {schedule: TZ=UTC}", "spec.schedule Invalid"},
		{"the host's zone", "", "spec: {timeZone: Local}", "spec.timeZone Invalid"},
		{"empty zone", "", "spec: {timeZone: ''}", "spec.timeZone Invalid"},
		{"long name", "", "metadata: {name: " + strings.Repeat("a", 53) + "}", "metadata.name Invalid"},
		{"own selector", "", "spec: {jobTemplate: {spec: {selector: {}, manualSelector: true}}}",
			"spec.jobTemplate.spec.manualSelector NotSupported, spec.jobTemplate.spec.selector Invalid"},
	})
}

func TestAutoscalerRules(t *testing.T) {
	base := []string{"{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler}",
		"spec: {minReplicas: 2, maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}"}
	metric := func(text string) string { return "spec: {metrics: [" + text + "]}" }
	const cpu = "resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}"
	checkWorkloads[autoscalingv2.HorizontalPodAutoscaler](t, base, []workloadCase{
		{"maximum below minimum", "", "spec: {maxReplicas: 1}", "spec.maxReplicas Invalid"},
		{"scaling to zero", "", "spec: {minReplicas: 0}", "spec.metrics Forbidden, spec.minReplicas Invalid"},
		{"target without a group", "", "spec: {scaleTargetRef: {apiVersion: v1}}", "spec.scaleTargetRef.apiVersion Invalid"},
		{"a core target", "", "spec: {scaleTargetRef: {apiVersion: v1, kind: ReplicationController}}", ""},
		{"the wrong source", "", metric("{type: Pods, " + cpu + "}"), "spec.metrics[0].pods Required"},
		{"two sources", "", metric("{type: Pods, pods: {metric: {name: m}, target: {type: AverageValue, averageValue: 1}}, " + cpu + "}"),
			"spec.metrics[0].resource Forbidden"},
		{"no amount", "", metric("{type: Resource, resource: {name: cpu, target: {type: Utilization}}}"), "spec.metrics[0].resource.target.averageUtilization Required"},
		{"two amounts", "", metric("{type: External, external: {metric: {name: m}, target: {type: Value, value: 1, averageValue: 1}}}"),
			"spec.metrics[0].external.target.value Forbidden"},
		{"long period", "", "spec: {behavior: {scaleUp: {policies: [{type: Pods, value: 1, periodSeconds: 1801}]}}}",
			"spec.behavior.scaleUp.policies[0].periodSeconds Invalid"},
	})
}

func TestDisruptionBudgetRules(t *testing.T) {
	checkWorkloads[policyv1.PodDisruptionBudget](t, []string{"{apiVersion: policy/v1, kind: PodDisruptionBudget, spec: {minAvailable: 100%}}"}, []workloadCase{
		{"both limits", "", "spec: {maxUnavailable: 1}", "spec Invalid"},
		{"a number as text", "", "spec: {minAvailable: '1'}", "spec.minAvailable Invalid"},
		{"overdrawn", asItIs, "status: {disruptionsAllowed: -1}", "status.disruptionsAllowed Invalid"},
	})
}
