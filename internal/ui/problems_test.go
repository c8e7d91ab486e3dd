package ui

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mini-apiserver/mini-apiserver/controllers"
	"github.com/mini-apiserver/mini-apiserver/internal/cluster"
)

// wantProblems takes a part of "NAME WHAT: CAUSE NOTE" for each problem, in their order.
func (f fixture) wantProblems(want ...string) {
	f.t.Helper()
	var got []string
	for _, p := range f.view("overview").Get("problems").Array() {
		got = append(got,
			fmt.Sprintf("%s %s: %s %s", p.Get("object.name"), p.Get("what"), p.Get("cause"), p.Get("note")))
	}
	for i := range max(len(got), len(want)) {
		if len(got) != len(want) || !strings.Contains(got[i]+"\n", want[i]) {
			f.t.Fatalf("the problems are\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
		}
	}
}

func TestPodsSayWhyTheyDoNotStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t, cluster.Config{Controllers: controllers.Options{Names: []string{"all"}, Nodes: 1}})
		synctest.Wait()
		pod := func(metadata, spec string) {
			f.create(pods, `{metadata: {`+metadata+`}, spec: {containers: [{name: app, image: "app:1"}], `+spec+`}}`)
		}
		pod("name: a, annotations: {mini-apiserver.io/exit-code: '3'}", "")
		pod("name: b", "nodeSelector: {disk: ssd}")
		pod("name: c", `volumes: [{name: v, configMap: {name: absent}}],
			initContainers: [{name: init, image: init, volumeMounts: [{name: v, mountPath: /v}]}]`)
		pod("name: d", "schedulerName: other")
		pod("name: e, annotations: {mini-apiserver.io/ready: 'false'}", "")
		pod("name: fine", "")
		f.patch(pods+"/c", `{"metadata": {"labels": {"a": "b"}}}`)
		f.create("/apis/apps/v1/namespaces/default/deployments", `{metadata: {name: web},
			spec: {replicas: 3, selector: {matchLabels: {a: w}},
			template: {metadata: {labels: {a: w}, annotations: {mini-apiserver.io/image-pull: fail}},
			spec: {containers: [{name: app, image: "web:2"}]}}}}`)
		time.Sleep(15 * time.Second)
		f.wantProblems(
			"a keeps crashing: The container app exited with code 3.",
			"b cannot be scheduled: 0/1 nodes are available: 1 node(s) didn't match Pod's node affinity/selector. \n",
			`configmap "absent" not found`,
			`d does not start: The scheduler "other" has not looked at it`,
			"e is not ready",
			"does not start: The image web:2 of the container app cannot be pulled. 2 more of the same owner",
		)
		check(t, f.view("objects?search=pending+unschedulable"), "rows.#.object.name", `["b"]`)
	})
}

func TestProblemsPassWithTheirCause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t, cluster.Config{})
		f.create(configMaps, `{metadata: {name: held, finalizers: [example.com/backup]}}`)
		f.want(http.StatusOK, http.MethodDelete, configMaps+"/held", "")
		f.wantProblems()
		time.Sleep(5 * time.Second)
		f.wantProblems("held is stuck in deletion: It is held by the finalizer example.com/backup")
		f.patch(configMaps+"/held", `{"metadata": {"finalizers": null}}`)

		for range 2 {
			f.as("robot").want(http.StatusForbidden, http.MethodGet, pods, "")
		}
		f.want(http.StatusNotFound, http.MethodDelete, pods+"/absent", "")
		f.wantProblems(`list by tester was refused by RBAC: pods is forbidden: ` +
			`User "robot" cannot list resource "pods" in API group "" in the namespace "default". 2 times`)
		f.grant("robot", "default", `{verbs: [list], apiGroups: [""], resources: [pods]}`)

		f.patch("/api/v1/namespaces/default",
			`{"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "baseline"}}}`)
		f.want(http.StatusForbidden, http.MethodPost, pods,
			`{metadata: {name: p}, spec: {hostPID: true, containers: [{name: c, image: i}]}}`)
		f.wantProblems(`p create by tester was refused by admission: pods "p" is forbidden: violates PodSecurity`)
		f.create(pods, `{metadata: {name: p}, spec: {containers: [{name: c, image: i}]}}`)
		f.wantProblems()
	})
}

func TestAFightNeedsTwoWritersWhoUndoEachOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t, cluster.Config{})
		for name, writes := range map[string]string{
			"fought":   "a=1 b=2 a=1 b=2",
			"counter":  "a=1 b=2 a=3 b=4 a=5",
			"toggled":  "a=1 a=2 a=1 a=2 a=1",
			"handover": "a=1 b=2 a=1",
		} {
			f.create(configMaps, `{metadata: {name: `+name+`}, data: {k: new}}`)
			for write := range strings.FieldsSeq(writes) {
				f.patch(configMaps+"/"+name+"?fieldManager="+write[:1], `{"data": {"k": "`+write[2:]+`"}}`)
			}
		}
		f.wantProblems("fought is fought over by two writers: " +
			"data.k keeps changing back: a sets it to 1, and b sets it to 2. 4 turns")
		time.Sleep(problemWindow + time.Second)
		f.want(http.StatusConflict, http.MethodPatch, configMaps+"/handover?fieldManager=c",
			`{apiVersion: v1, kind: ConfigMap, data: {k: other}}`, "Content-Type: application/apply-patch+yaml")
		f.wantProblems(`handover has fields that c cannot apply: Apply failed with 1 conflict: conflict with "a"`)
	})
}

func TestAFightGoesByTheRealValues(t *testing.T) {
	f := start(t, cluster.Config{})
	long := strings.Repeat("x", 200)
	for _, test := range []struct{ path, name, patch string }{
		{secrets, "hidden", `{"stringData": {"k": "%d"}}`},
		{configMaps, "long-key", `{"data": {"` + long + `": "%d"}}`},
		{configMaps, "long-value", `{"data": {"k": "` + long + `%d"}}`},
	} {
		for suffix, values := range map[string][]int{"-fought": {1, 2, 1, 2}, "-shared": {1, 2, 3, 4, 5}} {
			f.create(test.path, `{metadata: {name: `+test.name+suffix+`}}`)
			for i, value := range values {
				f.patch(fmt.Sprintf("%s/%s?fieldManager=m%d", test.path, test.name+suffix, i%2),
					fmt.Sprintf(test.patch, value))
			}
		}
	}
	f.wantProblems("long-key-fought is fought over", "long-value-fought is fought over",
		"hidden-fought is fought over by two writers: data.k keeps changing back: m0 sets it to (hidden")
}

func TestADeploymentIsBusyUntilItsPodsAreUpdated(t *testing.T) {
	f := start(t, cluster.Config{})
	const deployments = "/apis/apps/v1/namespaces/default/deployments"
	f.create(deployments, `{metadata: {name: web}, spec: {replicas: 2, selector: {matchLabels: {a: w}},
		template: {metadata: {labels: {a: w}}, spec: {containers: [{name: app, image: i}]}}}}`)
	for i, want := range []string{`["1/2 updated","busy"]`, `["2/2 ready","good"]`} {
		f.patch(deployments+"/web/status",
			fmt.Sprintf(`{"status": {"replicas": 2, "readyReplicas": 2, "updatedReplicas": %d}}`, i+1))
		check(t, f.view("overview"), "workloads.items.0.status.[text,tone]", want)
	}
}
