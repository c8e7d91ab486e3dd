package server_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/mini-apiserver/mini-apiserver/server"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// folderOf writes files, given as names and contents in turn, and returns their folder as a load.
func folderOf(t *testing.T, files ...string) []string {
	t.Helper()
	folder := t.TempDir()
	for i := 0; i < len(files); i += 2 {
		path := filepath.Join(folder, files[i])
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(files[i+1]), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return []string{folder}
}

func onDisk(t *testing.T, path string, load []string) server.Options {
	t.Helper()
	backend, err := storage.OpenBolt(path)
	if err != nil {
		t.Fatal(err)
	}
	return server.Options{Backend: backend, Load: load}
}

func TestLoadOrdersWhatItFinds(t *testing.T) {
	t.Parallel()
	c := start(t, server.Options{Controllers: []string{"serviceaccount"}, Load: folderOf(t,
		"a.yaml", `
{apiVersion: example.test/v1, kind: Widget, metadata: {name: first, namespace: shop}, status: {turns: 3}}
---
{apiVersion: v1, kind: Pod, metadata: {name: web, namespace: shop}, spec: {containers: [{name: main, image: web}]}}`,
		"b.json", `{"apiVersion": "v1", "kind": "ConfigMapList", "items": [{"metadata": {"name": "one"}, "data": {"face": "\ud83d\ude00"}}]}
{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}}`,
		"README.md", "not a manifest", ".git/config.yaml", "nor this",
		"deep/z.yml", `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.test}
spec:
  group: example.test
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
  - {name: v1, served: true, storage: true, subresources: {status: {}},
     schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {given: again}}}`)})
	c.get("/apis/example.test/v1/namespaces/shop/widgets/first").is(http.StatusOK).has("status.turns", "3")
	c.get("/api/v1/namespaces/shop/pods/web").has("spec.serviceAccountName", "default")
	c.get("/api/v1/namespaces/shop").has("metadata.labels.given", "again")
	c.get(configMaps+"/one").has("data.face", "😀")
}

func TestALoadIsNotHeldToItsOwnPolicies(t *testing.T) {
	t.Parallel()
	load := folderOf(t, "a.yaml", `
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: p}, spec: {validations: [{expression: "false"}],
 matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: ["*"], resources: [configmaps]}]}}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: b},
 spec: {policyName: p, validationActions: [Deny]}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: loaded}}`)
	options := server.Options{DataDir: t.TempDir(), Load: load}
	first, err := server.Start(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	if err := first.Close(); err != nil {
		t.Fatal(err)
	}

	c := start(t, options) // now the policy is there before the ConfigMap is written
	c.get(configMaps + "/loaded").is(http.StatusOK)
	c.do("POST", configMaps, `{"metadata":{"name":"later"}}`).is(http.StatusUnprocessableEntity, "denied request")
}

func TestLoadReadsFilesAsEditorsSaveThem(t *testing.T) {
	t.Parallel()
	const clean = `# settings
---
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  labels: &common {tier: web, since: 2015-09-01}
  annotations: {<<: *common, tier: db}
immutable: yes
data:
  80: "no"
  text: |
    é
    ---
...
`
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{clean, "\ufeff" + clean, wide, strings.ReplaceAll(clean, "\n", "\r\n")} {
		start(t, server.Options{Load: folderOf(t, "settings.yaml", text)}).get(configMaps+"/settings").
			has("metadata.annotations", `{"since":"2015-09-01","tier":"db"}`).has("immutable", "true").
			has("data.80", "no").has("data.text", "é\n---\n")
	}
}

func TestLoadKeepsADumpAndCanBeRepeated(t *testing.T) {
	t.Parallel()
	load := folderOf(t, "dump.yaml", `
apiVersion: v1
kind: List
items:
- apiVersion: v1
  kind: Pod
  metadata:
    {name: web-1, namespace: shop, uid: pod-uid, resourceVersion: "812", creationTimestamp: "2020-01-02T03:04:05Z",
     ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, uid: set-uid}, {apiVersion: v1, kind: Namespace, name: default, uid: far-uid}]}
  spec: {priorityClassName: absent, priority: 7, containers: [{name: main, image: web}]}
  status: {phase: Running, podIP: 10.1.2.3, qosClass: BestEffort}
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata: {name: web, namespace: shop, uid: set-uid, generation: 4}
  spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: main, image: web}]}}}
  status: {replicas: 1, observedGeneration: 4}
- {apiVersion: v1, kind: Namespace, metadata: {name: default, uid: far-uid}}
- {apiVersion: v1, kind: Service, metadata: {name: web, uid: service-uid}, spec: {clusterIP: 10.96.0.9, clusterIPs: [10.96.0.9], ports: [{port: 80}]}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: going, uid: map-uid, deletionTimestamp: "2020-01-02T03:04:05Z", finalizers: [a.test/b]}}
`)
	path := filepath.Join(t.TempDir(), "data.db")
	for range 2 {
		c := start(t, onDisk(t, path, load))
		c.get("/api/v1/namespaces/shop/pods/web-1").has("status.phase", "Running").has("status.podIP", "10.1.2.3").
			has("metadata.creationTimestamp", "2020-01-02T03:04:05Z").has("metadata.ownerReferences.0.uid", "set-uid").
			has("metadata.ownerReferences.1.uid", c.get("/api/v1/namespaces/default").Get("metadata.uid").Str)
		c.get("/apis/apps/v1/namespaces/shop/replicasets/web").has("metadata.uid", "set-uid").
			has("metadata.generation", "4").has("status.observedGeneration", "4")
		c.get("/api/v1/namespaces/default/services/web").is(http.StatusOK, `"clusterIP":"10.0.`)
		c.get(configMaps+"/going").is(http.StatusOK, `"deletionTimestamp"`)
		if err := c.Close(); err != nil {
			t.Fatal(err)
		}
	}
}

func TestLoadTakesWhatAnotherClusterHeldAndNoCreateWould(t *testing.T) {
	t.Parallel()
	load := folderOf(t, "dump.yaml", `
apiVersion: v1
kind: List
items:
- apiVersion: v1
  kind: Service
  metadata: {name: dual, uid: dual}
  spec:
    {type: NodePort, ports: [{port: 80, nodePort: 8443}], ipFamilyPolicy: RequireDualStack, ipFamilies: [IPv4, IPv6],
     clusterIP: 10.96.0.4, clusterIPs: [10.96.0.4, "fd00::4"]}
- apiVersion: v1
  kind: Service
  metadata: {name: headless, uid: headless}
  spec: {selector: {a: b}, ipFamilies: [IPv6], clusterIP: None, clusterIPs: [None]}
- apiVersion: v1
  kind: Pod
  metadata: {name: debugged, uid: debugged}
  spec: {containers: [{name: a, image: a}], ephemeralContainers: [{name: b, image: b}]}
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: gadgets.a.test, uid: crd}
  spec:
    group: a.test
    scope: Cluster
    names: {kind: Gadget, plural: gadgets}
    conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {service: {name: a, namespace: b}}}}
    versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {size: {type: integer, minimum: 1}}}}}
    - {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object}}}
- {apiVersion: a.test/v1, kind: Gadget, metadata: {name: outdated, uid: outdated}, size: -1}
- {apiVersion: a.test/v2, kind: Gadget, metadata: {name: converted, uid: converted}}
`)
	path := filepath.Join(t.TempDir(), "data.db")
	for range 2 {
		c := start(t, onDisk(t, path, load))
		c.get("/api/v1/namespaces/default/services/dual").is(http.StatusOK, `"nodePort":3`)
		c.get("/api/v1/namespaces/default/services/headless").has("spec.clusterIP", "None")
		c.get("/api/v1/namespaces/default/pods/debugged").is(http.StatusOK)
		c.get("/apis/a.test/v1/gadgets").has("items.#.size", "[-1]")
		if err := c.Close(); err != nil {
			t.Fatal(err)
		}
	}
}

func TestLoadNamesABadDocumentAndKeepsNothing(t *testing.T) {
	t.Parallel()
	const good = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: good}\n"
	path := filepath.Join(t.TempDir(), "data.db")
	for text, want := range map[string]string{
		good + "---\napiVersion: v1\nkind: Pod\nmetadata: {name: empty}":                            `b.yaml:5: Pod "empty": Pod "empty" is invalid: spec.containers: Required`,
		good + "---\n{apiVersion: v1, kind: Gadget, metadata: {name: a}}":                           `b.yaml:5: Gadget "a": no such kind is served`,
		"kind: List\nitems:\n\n- {apiVersion: v1, kind: Secret, metadata: {name: a, namespace: b}}": `b.yaml:4: Secret "a": namespaces "b" not found`,
		"{\"kind\": \"List\", \"items\": [\n\n{\"kind\": \"Pod\"}]}":                                "b.yaml:3: the document lacks its apiVersion",
		"apiVersion: v1\nkind: Pod\nmetadata: {generateName: a}":                                    "b.yaml:1: the Pod has no metadata.name",
		good + "colour: red": ".colour: field not declared",
		good + good:          `b.yaml:4: mapping key "apiVersion" already defined`,
		good + "\tdata: {}":  "b.yaml:4: invalid YAML",
		"just words":         "b.yaml:1: the document is not an object",
	} {
		s, err := server.Start(t.Context(), onDisk(t, path, folderOf(t, "a.yaml", good, "b.yaml", text)))
		if err == nil {
			t.Fatalf("%q was loaded (%v)", text, s.Close())
		}
		if !strings.Contains(err.Error(), want) {
			t.Errorf("got %q, want %q", err, want)
		}
	}
	if _, err := server.Start(t.Context(), onDisk(t, path, folderOf(t, "empty.yaml", ""))); err == nil || !strings.Contains(err.Error(), "holds no objects") {
		t.Errorf("an empty load gave %v", err)
	}
	start(t, onDisk(t, path, nil)).get(configMaps + "/good").is(http.StatusNotFound)
}
