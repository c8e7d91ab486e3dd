//go:build unix

package main

import (
	"context"
	"encoding/xml"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/clientcmd"
)

const toyRole = "MINI_APISERVER_TEST_TOY"

// playToy is the scenario or the controller, when explore starts this binary. The controller makes a Secret for each
// ConfigMap of the scenario, and never tries twice.
func playToy(role string) error {
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	if err != nil {
		return err
	}
	ctx, core := context.Background(), corev1client.NewForConfigOrDie(config)
	meta := metav1.ObjectMeta{Name: "toy", Labels: map[string]string{"toy": "yes"}}
	if role == "scenario" {
		_, err := core.ConfigMaps("default").Create(ctx, &corev1.ConfigMap{ObjectMeta: meta}, metav1.CreateOptions{})
		return err
	}
	if address := os.Getenv("TOY_ADDRESS"); address != "" {
		port, err := net.Listen("tcp", address)
		if err != nil {
			return err
		}
		defer port.Close()
	}
	w, err := core.ConfigMaps("default").Watch(ctx, metav1.ListOptions{LabelSelector: "toy"})
	if err != nil {
		return err
	}
	for range w.ResultChan() {
		_, _ = core.Secrets("default").Create(ctx, &corev1.Secret{ObjectMeta: meta}, metav1.CreateOptions{})
	}
	return nil
}

// exploreToy returns the arguments that explore the toy with some flags.
func (a account) exploreToy(flags ...string) []string {
	self, err := os.Executable()
	a.check(err)
	toy := func(role string) string {
		return fmt.Sprintf("%s= %s=%s '%s'", asProgram, toyRole, role, self)
	}
	a.check(os.WriteFile(a.path("scenario.sh"), []byte(toy("scenario")), 0o600))
	args := []string{"explore", "--scenario", a.path("scenario.sh"), "--patience", "2s", "--controllers", "none"}
	return slices.Concat(args, flags, []string{"--", "sh", "-c", toy("controller")})
}

func TestExploreReportsAFinding(t *testing.T) {
	a := newAccount(t)
	printed := a.run(a.exploreToy("--only", "*/fail", "--only", "*/crash", "-o", "json"), 1)
	report := gjson.Parse(printed[strings.Index(printed, "{\n"):])
	for path, want := range map[string]string{
		"passed":                   `["step1/crash@create-secrets-toy-1"]`,
		"findings.#.plan":          `["step1/fail@create-secrets-toy-1"]`,
		"findings.0.differences.0": "secrets/toy is missing; without the fault it exists",
		"findings.0.replay":        "explore --only step1/fail@create-secrets-toy-1 ",
	} {
		got := strings.Join(strings.Fields(report.Get(path).String()), "")
		if !strings.Contains(got, strings.ReplaceAll(want, " ", "")) {
			t.Errorf("%s is %s, want %s", path, got, want)
		}
	}
	a.wantEmpty("tmp")
}

func TestExploreRunsAControllerWithAFixedPortOneAtATime(t *testing.T) {
	a := newAccount(t)
	port, err := net.Listen("tcp", "127.0.0.1:0")
	a.check(err)
	a.check(port.Close())
	args := a.exploreToy("--only", "*/restart")
	args[len(args)-1] = "TOY_ADDRESS=" + port.Addr().String() + " " + args[len(args)-1]
	a.run(args, 0, "trying 2 plans, 1 at a time")
}

func TestExploreListsAnIgnoredChildAsSkipped(t *testing.T) {
	a := newAccount(t)
	args := a.exploreToy("--only", "*/drift", "--only", "*/down", "--ignore", "drift:secrets/toy", "-o", "junit")
	printed := a.run(args, 0, `tests="2" failures="0" skipped="1"`, `name="step1/drift@secrets-toy"`)
	a.check(xml.Unmarshal([]byte(printed[strings.Index(printed, "<?xml"):]), new(struct{})))
}

func TestExploreExitsWithTwoIfItCannotExplore(t *testing.T) {
	a := newAccount(t)
	for flags, want := range map[string]string{
		"--nonsense":            "unknown flag",
		"-o yaml":               `no format "yaml"`,
		"--ignore typo:pods/a":  "[PLAN:]RESOURCE/NAME[:FIELD]",
		"--scenario missing.sh": "missing.sh",
		"--as default/web":      `"web" not found`,
		"--budget 1ns":          "the time budget ran out",
	} {
		a.run(a.exploreToy(strings.Fields(flags)...), 2, want)
	}
	a.run([]string{"explore", "--scenario", a.path("scenario.sh"), "--", "sh", "-c", "echo no such flag; exit 3"}, 2,
		"the controller ended: exit status 3", "no such flag")
	a.check(os.WriteFile(a.path("broken.sh"), []byte("echo oops\nfalse\ntrue\n"), 0o600))
	a.run(a.exploreToy("--scenario", a.path("broken.sh")), 2, "the scenario fails without any fault", "oops")
	a.wantEmpty("tmp")
}
