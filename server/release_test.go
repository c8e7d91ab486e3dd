package server_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mini-apiserver/mini-apiserver/server"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

func TestADataFolderCannotGoBackToAnOlderRelease(t *testing.T) {
	folder := t.TempDir()
	for _, step := range []struct{ release, gates, refusal string }{
		{"1.29", "", "not one of 1.30 to 1.37"},
		{"1.31", "", ""},
		{"", "PodLevelResources=true", "unrecognized feature gate"},
		{"1.30", "", "that of Kubernetes 1.31, and cannot go back to 1.30"},
		{"1.33", "", ""},
		{"", "PodLevelResources=true", ""},
		{"1.31", "", "that of Kubernetes 1.33, and cannot go back to 1.31"},
	} {
		s, err := server.Start(t.Context(), server.Options{DataDir: folder, KubernetesVersion: step.release, FeatureGates: step.gates})
		if err == nil {
			err = s.Close()
		}
		if (err == nil) != (step.refusal == "") || err != nil && !strings.Contains(err.Error(), step.refusal) {
			t.Fatalf("%+v: got %v", step, err)
		}
	}
}

func TestAStartThatFailsLeavesTheDataAsItWas(t *testing.T) {
	manifest := func(name string) []string {
		path := filepath.Join(t.TempDir(), "m.yaml")
		if err := os.WriteFile(path, []byte("{apiVersion: v1, kind: ConfigMap, metadata: {name: "+name+"}}"), 0o600); err != nil {
			t.Fatal(err)
		}
		return []string{path}
	}
	folder := t.TempDir()
	contents := func() []byte {
		data, err := os.ReadFile(filepath.Join(folder, storage.FileName))
		if err != nil {
			t.Fatal(err)
		}
		return data
	}
	for _, release := range []string{"1.31", "1.32"} { // on new data, then on that of 1.31
		var before []byte
		if release != "1.31" {
			before = contents()
		}
		for refusal, options := range map[string]server.Options{
			"missing.yaml":       {Load: []string{"missing.yaml"}},
			"nothing was loaded": {Load: manifest("Bad_Name")},
			"missing.crt":        {TLS: &server.TLS{CertFile: "missing.crt", KeyFile: "missing.key"}},
			"unknown API group":  {RuntimeConfig: "nonesuch/v1=false"},
			"3 nodes need":       {Nodes: 3, Load: manifest("a")},
			"label's value":      {Zones: []string{"a b"}, Controllers: []string{"all"}},
		} {
			options.DataDir, options.KubernetesVersion = folder, "1.35"
			if _, err := server.Start(t.Context(), options); err == nil || !strings.Contains(err.Error(), refusal) {
				t.Fatalf("got %v, want %q", err, refusal)
			}
			if before != nil && !bytes.Equal(contents(), before) {
				t.Fatalf("the start that failed with %q changed the data", refusal)
			}
		}
		c := start(t, server.Options{
			DataDir: folder, KubernetesVersion: release, Load: manifest("a"), Controllers: []string{"all"}, Nodes: 2,
		})
		c.get("/version").is(200, "v"+release)
		c.get("/api/v1/namespaces/default/configmaps/a").is(200)
		if err := c.Close(); err != nil {
			t.Fatal(err)
		}
	}
}

func TestADataFolderRemembersTheGatesThatWereNamed(t *testing.T) {
	const pod = `{"metadata":{"name":"a"},"spec":{"resources":{"limits":{"cpu":"1"}},"containers":[{"name":"c","image":"i"}]}}`
	folder := t.TempDir()
	for _, step := range []struct{ release, gates, limit string }{
		{"1.33", "PodLevelResources=false", ""}, // the default, until 1.34
		{"1.34", "", ""},
		{"", "", ""},
		{"", ",", "1"},
		{"", "", "1"},
	} {
		c := start(t, server.Options{DataDir: folder, KubernetesVersion: step.release, FeatureGates: step.gates})
		c.do("POST", "/api/v1/namespaces/default/pods?dryRun=All", pod, "Content-Type: application/json").
			is(201).has("spec.resources.limits.cpu", step.limit)
		if err := c.Close(); err != nil {
			t.Fatal(err)
		}
	}
}
