package batch_test

import (
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/mini-apiserver/mini-apiserver/validation/internal/ruletest"
)

func jobLayers(more ...string) []string {
	return append([]string{"{apiVersion: batch/v1, kind: Job}", ruletest.ReplicatedSpec,
		"spec: {manualSelector: true, completionMode: Indexed, completions: 6, parallelism: 2, template: {spec: {restartPolicy: Never}}}"}, more...)
}

func TestJobSpecRules(t *testing.T) {
	onFailure := func(rule string) string { return "spec: {podFailurePolicy: {rules: [" + rule + "]}}" }
	onSuccess := func(rule string) string { return "spec: {successPolicy: {rules: [" + rule + "]}}" }
	const failureRule, successRule = "spec.podFailurePolicy.rules[0]", "spec.successPolicy.rules[0]"
	const placed = "spec: {template: {spec: {nodeSelector: {disk: ssd}}}}"
	ruletest.RunPatchCases[batchv1.Job](t, jobLayers(), []ruletest.PatchCase{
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

		{"completions alone", ruletest.Unchanged, "spec: {completions: 7}", "spec.completions Invalid"},
		{"completions with parallelism", ruletest.Unchanged, "spec: {completions: 7, parallelism: 7}", ""},
		{"placing a running job", ruletest.Unchanged, placed, "spec.template Invalid"},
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
	ruletest.RunPatchCases[batchv1.Job](t, base, []ruletest.PatchCase{
		{"complete", ruletest.Unchanged, complete, ""},
		{"failed", ruletest.Unchanged, holding("", "FailureTarget", "Failed"), ""},
		{"complete unannounced", ruletest.Unchanged, holding(ended, "Complete"), "status.conditions Invalid"},
		{"failed unannounced", ruletest.Unchanged, holding("", "Failed"), "status.conditions Invalid"},
		{"both ways", ruletest.Unchanged, holding("", "FailureTarget", "SuccessCriteriaMet"), "status.conditions Invalid"},
		{"complete without a time", ruletest.Unchanged, holding("", "SuccessCriteriaMet", "Complete"), "status.completionTime Required"},
		{"a time without completing", ruletest.Unchanged, "status: {" + ended + "}", "status.completionTime Invalid"},
		{"finished with pods left", complete, "status: {active: 1, terminating: 1, uncountedTerminatedPods: {failed: [a]}}",
			"status.active Invalid, status.terminating Invalid, status.uncountedTerminatedPods Invalid"},
		{"outcome withdrawn", holding("", "FailureTarget"), "status: {conditions: null}", "status.conditions Invalid"},
		{"counters fall", ruletest.Unchanged, "status: {succeeded: 0, failed: 0}", "status.failed Invalid, status.succeeded Invalid"},
		{"an elastic job shrinks", "spec: {parallelism: 6}", "status: {succeeded: 0}", ""},
		{"start removed", ruletest.Unchanged, "status: {startTime: null}", "status.startTime Required"},
		{"start removed while suspended", "spec: {suspend: true}", "status: {startTime: null}", ""},
		{"more ready than active", ruletest.Unchanged, "status: {ready: 1}", "status.ready Invalid"},
		{"a pod counted twice", ruletest.Unchanged, "status: {uncountedTerminatedPods: {succeeded: [a], failed: [a]}}", "status.uncountedTerminatedPods.failed[0] Duplicate"},
		{"indexes overlap", ruletest.Unchanged, "status: {completedIndexes: '0,2-4', failedIndexes: '1,3'}", "status.failedIndexes Invalid"},
		{"indexes interleave", ruletest.Unchanged, "status: {completedIndexes: '0,2-4', failedIndexes: '1,5'}", ""},
		{"indexes left by a larger spec", "status: {completedIndexes: '9'}", "status: {active: 1}", ""},
	})
}

func TestCronJobRules(t *testing.T) {
	base := []string{"{apiVersion: batch/v1, kind: CronJob}", "spec: {schedule: '@daily', jobTemplate: {spec: {template: " + ruletest.PodTemplate + "}}}",
		"spec: {timeZone: Europe/Rome, jobTemplate: {spec: {template: {spec: {restartPolicy: OnFailure}}}}}"}
	ruletest.RunPatchCases[batchv1.CronJob](t, base, []ruletest.PatchCase{
		{"no such minute", "", "spec: {schedule: '61 * * * *'}", "spec.schedule Invalid"},
		{"only a zone", "", "spec: {schedule: TZ=UTC}", "spec.schedule Invalid"},
		{"the host's zone", "", "spec: {timeZone: Local}", "spec.timeZone Invalid"},
		{"empty zone", "", "spec: {timeZone: ''}", "spec.timeZone Invalid"},
		{"long name", "", "metadata: {name: " + strings.Repeat("a", 53) + "}", "metadata.name Invalid"},
		{"own selector", "", "spec: {jobTemplate: {spec: {selector: {}, manualSelector: true}}}",
			"spec.jobTemplate.spec.manualSelector NotSupported, spec.jobTemplate.spec.selector Invalid"},
	})
}
