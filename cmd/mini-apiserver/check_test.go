//go:build unix

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestCheckExitCodes(t *testing.T) {
	a := newAccount(t)
	for name, text := range map[string]string{
		"good.yaml":        "{apiVersion: v1, kind: ConfigMap, metadata: {name: good}}",
		"bad.yaml":         "apiVersion: v1\nkind: Service\nmetadata: {name: bad}\n",
		"chart/Chart.yaml": "{apiVersion: v2, name: web, version: 1.0.0}",
	} {
		path := filepath.Join(a.workDir, name)
		a.check(os.MkdirAll(filepath.Dir(path), 0o700))
		a.check(os.WriteFile(path, []byte(text), 0o600))
	}
	for _, test := range []struct {
		args string
		code int
		want string
	}{
		{"good.yaml", 0, "0 problems in 1 object"},
		{"good.yaml bad.yaml -n shop", 1, "bad.yaml:1: Service shop/bad: spec.ports: Required value"},
		{"good.yaml --with bad.yaml", 2, "in --with"},
		{"chart", 2, "helm template"},
		{"absent.yaml", 2, "absent.yaml"},
		{"good.yaml --kubernetes-version 1.12", 2, "1.12"},
		{"good.yaml -o yaml", 2, "no output format"},
		{"good.yaml --nonesuch", 2, "unknown flag"},
		{"", 2, "name the files"},
	} {
		a.run(strings.Fields("check "+test.args), test.code, test.want)
	}
}

func TestCheckNamesAChartsTemplate(t *testing.T) {
	command := newAccount(t).command("check", "-")
	command.Stdin = strings.NewReader("---\n# Source: web/templates/a.yaml\n" +
		"apiVersion: batch/v1beta1\nkind: CronJob\nmetadata: {name: a}\n")
	printed, _ := command.Output()
	const want = "templates/a.yaml:1: CronJob a: batch/v1beta1 was removed in Kubernetes 1.25; use batch/v1\n"
	if !strings.HasPrefix(string(printed), want) {
		t.Errorf("got %s", printed)
	}
}
