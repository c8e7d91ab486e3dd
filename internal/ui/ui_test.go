package ui

import (
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/mini-apiserver/mini-apiserver/internal/cluster"
	"github.com/mini-apiserver/mini-apiserver/internal/harness"
)

func TestOnlyABrowserIsLedToThePage(t *testing.T) {
	f := start(t, cluster.Config{})
	if w := f.send(http.MethodGet, "/", "", "Accept: text/html,*/*;q=0.8"); w.Header().Get("Location") != Path {
		t.Errorf("a browser got %d %v", w.Code, w.Header())
	}
	root := f.want(http.StatusOK, http.MethodGet, "/", "", "Accept: */*")
	check(t, root, "paths.0", "/.well-known/openid-configuration")
	f.want(http.StatusOK, http.MethodGet, "/", "", "Accept: text/html, image/gif, */*; q=.2", "User-Agent: Java/21")
	for _, path := range []string{"", "main.js", "api/overview"} {
		w := f.send(http.MethodGet, Path+path, "")
		policy := w.Header().Get("Content-Security-Policy")
		if w.Code != http.StatusOK || !strings.HasPrefix(policy, "default-src 'none'") {
			t.Errorf("%s gave %d with the policy %q", path, w.Code, policy)
		}
		f.want(http.StatusMethodNotAllowed, http.MethodPost, Path+path, "")
	}
}

func TestEmbeddersDoNotLinkThePage(t *testing.T) {
	output, err := exec.Command("go", "list", "-deps", "../../server/...").Output()
	imports := string(output)
	if err != nil || !strings.Contains(imports, "internal/cluster\n") || strings.Contains(imports, "internal/ui") {
		t.Errorf("%v: the server's packages import\n%s", err, imports)
	}
}

func TestThePageAndTheHarnessWorkTogether(t *testing.T) {
	h := &harness.Harness{}
	f := start(t, cluster.Config{Interceptor: h})
	f.create(configMaps, `{metadata: {name: both}}`)
	if got := h.Requests(harness.Match{Name: "both"}); len(got) != 1 {
		t.Errorf("the harness recorded %v", got)
	}
	check(t, f.view("timeline"), "changes.#.[object.name,writer.manager]", `[["both","tester"]]`)
}

func TestObjectsComeInPagesWithTheServersColumns(t *testing.T) {
	f := start(t, cluster.Config{})
	widgets := f.addWidgets(".spec.size")
	for i := range 105 {
		f.create(widgets, fmt.Sprintf(`{apiVersion: example.com/v1, kind: Widget,
			metadata: {name: w%03d, labels: {odd: "%d"}}, spec: {size: s%[1]d}}`, i, i%2))
	}
	const list = "objects?resource=widgets.example.com"
	check(t, f.view(list), "[columns.#.name,rows.#,rows.7.cells,paging.total]",
		`[["Name","Extra"],100,["w007","s7"],105]`)
	check(t, f.view(list+"&page=9"), "[paging.page,rows.0.object.name]", `[2,"w100"]`)
	check(t, f.view(list+"&labels=odd%3D1&search=W10"), "rows.#.object.name", `["w101","w103"]`)
	check(t, f.view(list+"&namespace=kube-system"), "paging.total", "0")
	if got := f.view(list + "&labels=a%3D%3D%3D").Get("error").Str; got == "" {
		t.Error("a malformed selector gave no error")
	}
	for _, resource := range f.view(list).Get("kinds.#.resource").Array() {
		check(t, f.view("objects?resource="+resource.Str), "error", "")
	}
}

func TestAnObjectKeepsItsHistoryAfterItsDeletion(t *testing.T) {
	f := start(t, cluster.Config{})
	f.create(configMaps, `{metadata: {name: c}, data: {colour: red, size: big}}`)
	f.patch(configMaps+"/c?fieldManager=painter", `{"data": {"colour": "blue"}}`)
	f.want(http.StatusOK, http.MethodDelete, configMaps+"/c", "")

	const object = "object?resource=configmaps&namespace=default&name=c"
	history := f.view(object + "&tab=history")
	check(t, history, "changes.#.[verb,writer.manager,writer.user]",
		`[["deleted","tester","admin"],["updated","painter","admin"],["created","tester","admin"]]`)
	check(t, history, "changes.1.diff.hunks.0.[path,lines.2,lines.3]", `["data","-  colour: red","+  colour: blue"]`)
	check(t, f.view(object), "[deletion.verb,yaml.2]", `["deleted","  colour: blue"]`)
	f.want(http.StatusNotFound, http.MethodGet, Path+"api/"+object+"2", "")
}

func TestTheTreeOfOwnersEndsAtCyclesAndCrowds(t *testing.T) {
	f := start(t, cluster.Config{})
	ownedBy := func(owner string) string {
		uid := f.want(http.StatusOK, http.MethodGet, configMaps+"/"+owner, "").Get("metadata.uid").Str
		return `"ownerReferences": [{"apiVersion": "v1", "kind": "ConfigMap",
			"name": "` + owner + `", "uid": "` + uid + `"}]`
	}
	f.create(configMaps, `{metadata: {name: top}}`)
	f.create(configMaps, `{metadata: {name: middle, `+ownedBy("top")+`}}`)
	f.patch(configMaps+"/top", `{"metadata": {`+ownedBy("middle")+`}}`)
	for i := range maxSiblings + 3 {
		f.create(secrets, fmt.Sprintf(`{metadata: {name: s%02d, %s}}`, i, ownedBy("middle")))
	}
	tree := f.view("object?resource=configmaps&namespace=default&name=middle&tab=owners").Get("tree")
	check(t, tree, "#(depth<2)#.[object.name,depth,self]", `[["top",0,false],["middle",1,true]]`)
	check(t, tree, "[2.object.name,@reverse.0.more]", `["s00",4]`)
}

func TestTheTimelineFiltersAndPauses(t *testing.T) {
	f := start(t, cluster.Config{})
	heartbeat := func(second int) string {
		return fmt.Sprintf(`{"status": {"conditions": [
			{"type": "Ready", "status": "True", "lastHeartbeatTime": "2026-01-01T00:00:0%dZ"}]}}`, second)
	}
	f.create("/api/v1/nodes", `{metadata: {name: edge}}`)
	f.patch("/api/v1/nodes/edge/status", heartbeat(1))
	f.patch("/api/v1/nodes/edge/status", heartbeat(2))
	f.create("/apis/coordination.k8s.io/v1/namespaces/default/leases", `{metadata: {name: leader}}`)
	f.create(configMaps+"?fieldManager=other", `{metadata: {name: settings}}`)
	for query, want := range map[string]string{
		"":                                    `["settings","edge","edge"]`,
		"heartbeats=1":                        `["settings","leader","edge","edge","edge"]`,
		"resource=leases.coordination.k8s.io": `["leader"]`,
		"namespace=default":                   `["settings"]`,
		"writer=other":                        `["settings"]`,
		"name=dg":                             `["edge","edge"]`,
	} {
		check(t, f.view("timeline?"+query), "changes.#.object.name", want)
	}

	paused := "timeline?until=" + f.view("timeline").Get("latest").Raw
	for i := range timelinePage {
		f.create(configMaps, fmt.Sprintf(`{metadata: {name: c%d}}`, i))
	}
	check(t, f.view(paused), "[changes.#,newer,older,span.dropped]", "[3,100,0,false]")
	check(t, f.view("timeline?until="+f.view("timeline").Get("older").Raw), "changes.0.object.name", "settings")
}
