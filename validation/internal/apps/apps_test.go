package apps_test

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/mini-apiserver/mini-apiserver/validation/internal/ruletest"
)

func TestReplicaSetRules(t *testing.T) {
	ruletest.RunPatchCases[appsv1.ReplicaSet](t, []string{"{apiVersion: apps/v1, kind: ReplicaSet}", ruletest.ReplicatedSpec}, []ruletest.PatchCase{
		{"negative replicas", "", "spec: {replicas: -1}", "spec.replicas Invalid"},
		{"empty selector", "", "spec: {selector: {matchLabels: null}}", "spec.selector Invalid"},
		{"no selector", "", "spec: {selector: null}", "spec.selector Required, spec.template.metadata.labels Invalid"},
		{"pods that end", "", "spec: {template: {spec: {restartPolicy: Never, activeDeadlineSeconds: 1}}}",
			"spec.template.spec.activeDeadlineSeconds Forbidden, spec.template.spec.restartPolicy NotSupported"},
		{"new selector", ruletest.Unchanged, "spec: {selector: {matchLabels: {app: b}}, template: {metadata: {labels: {app: b}}}}", "spec.selector Invalid"},
		{"available but not ready", ruletest.Unchanged, "status: {replicas: 1, availableReplicas: 1}", "status.availableReplicas Invalid"},
	})
}

func TestDeploymentRules(t *testing.T) {
	base := []string{"{apiVersion: apps/v1, kind: Deployment}", ruletest.ReplicatedSpec,
		"spec: {strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 25%, maxUnavailable: 25%}}}"}
	ruletest.RunPatchCases[appsv1.Deployment](t, base, []ruletest.PatchCase{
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
	base := []string{"{apiVersion: apps/v1, kind: DaemonSet}", ruletest.ReplicatedSpec,
		"spec: {updateStrategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}}"}
	ruletest.RunPatchCases[appsv1.DaemonSet](t, base, []ruletest.PatchCase{
		{"both", "", "spec: {updateStrategy: {rollingUpdate: {maxSurge: 1}}}", "spec.updateStrategy.rollingUpdate.maxSurge Invalid"},
		{"neither", "", "spec: {updateStrategy: {rollingUpdate: {maxUnavailable: 0}}}", "spec.updateStrategy.rollingUpdate.maxUnavailable Required"},
		{"on delete ignores them", "", "spec: {updateStrategy: {type: OnDelete, rollingUpdate: {maxSurge: -1}}}", ""},
	})
}

func TestStatefulSetRules(t *testing.T) {
	const mountsData = `spec: {template: {spec: {containers: [{name: main, image: app, imagePullPolicy: Always, terminationMessagePolicy: File,
  volumeMounts: [{name: data, mountPath: /data}]}]}}}`
	base := []string{"{apiVersion: apps/v1, kind: StatefulSet}", ruletest.ReplicatedSpec, mountsData, `spec: {updateStrategy: {type: RollingUpdate},
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}`}
	ruletest.RunPatchCases[appsv1.StatefulSet](t, base, []ruletest.PatchCase{
		{"a mount needs its claim", "", "spec: {volumeClaimTemplates: null}", "spec.template.spec.containers[0].volumeMounts[0].name NotFound"},
		{"a claim's name must suit a volume", "", "spec: {template: " + ruletest.PodTemplate + `, volumeClaimTemplates: [{metadata: {name: a.b},
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}`, "spec.template.spec.volumes[0].name Invalid"},
		{"dotted name", "", "metadata: {name: a.b}", "metadata.name Invalid"},
		{"on delete with rolling", "", "spec: {updateStrategy: {type: OnDelete, rollingUpdate: {}}}", "spec.updateStrategy.rollingUpdate Invalid"},
		{"what may change", ruletest.Unchanged, "spec: {replicas: 3, ordinals: {start: 1}, minReadySeconds: 1, revisionHistoryLimit: 1}", ""},
		{"what may not", ruletest.Unchanged, "spec: {serviceName: other}", "spec Forbidden"},
	})
}

func TestControllerRevisionRules(t *testing.T) {
	ruletest.RunPatchCases[appsv1.ControllerRevision](t, []string{"{apiVersion: apps/v1, kind: ControllerRevision, data: {k: v}}"}, []ruletest.PatchCase{
		{"no data", "", "data: null", "data Required"},
		{"new number", ruletest.Unchanged, "revision: 2", ""},
		{"new data", ruletest.Unchanged, "data: {k: w}", "data Invalid"},
	})
}
