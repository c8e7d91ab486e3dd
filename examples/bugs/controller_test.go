package bugs_test

import (
	"flag"
	"os"
	"os/exec"
	"regexp"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mini-apiserver/mini-apiserver/examples/bugs"
	"github.com/mini-apiserver/mini-apiserver/examples/internal/managertest"
	"github.com/mini-apiserver/mini-apiserver/server/servertest"
)

var (
	plant = flag.String("plant", "", "the bug to plant: duplicate-child, trusted-cache or hot-loop")
	must  = managertest.Must
)

func TestMain(m *testing.M) {
	managertest.Prepare()
	m.Run()
}

// TestPlain passes whichever bug is planted.
func TestPlain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { backUp(t, start(t)) })
}

func TestHarnessCrashPoints(t *testing.T) {
	servertest.EachCrashPoint(t, "controller", func(t *testing.T, crash servertest.Option) {
		synctest.Test(t, func(t *testing.T) { backUp(t, start(t, crash)) })
	})
}

func TestHarnessStaleCache(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := start(t)
		srv.Inject(t, servertest.Fault{Effect: servertest.HoldEvents, On: servertest.Match{User: "controller", Resource: "pods"}})
		backUp(t, srv)
	})
}

func TestHarnessQuiet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := start(t)
		backUp(t, srv)
		srv.AssertQuiet(t, time.Hour)
	})
}

func start(t *testing.T, options ...servertest.Option) *servertest.Server {
	t.Helper()
	return servertest.Start(t, append(options, servertest.WithManifests("crd.yaml"))...)
}

// backUp runs the controller, asks for a backup, and expects it to run with one worker.
func backUp(t *testing.T, srv *servertest.Server) {
	t.Helper()
	scheme, err := bugs.NewScheme()
	must(t, err)
	managertest.Run(t, srv.ConfigFor("controller"), ctrl.Options{Scheme: scheme}, func(manager ctrl.Manager) error {
		return bugs.SetUp(manager, bugs.Bug(*plant))
	})
	c, err := client.NewWithWatch(srv.Config(), client.Options{Scheme: scheme})
	must(t, err)
	backups, err := c.Watch(t.Context(), &bugs.BackupList{})
	must(t, err)
	defer backups.Stop()

	backup := &bugs.Backup{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "nightly"}}
	must(t, c.Create(t.Context(), backup))
	for timeout := time.After(time.Minute); backup.Status.Phase == "" || backup.Status.Phase == "Starting"; {
		select {
		case event := <-backups.ResultChan():
			backup = event.Object.(*bugs.Backup)
		case <-timeout:
			t.Fatal("the backup has not started")
		}
	}
	workers := &corev1.PodList{}
	must(t, c.List(t.Context(), workers))
	if backup.Status.Phase != "Running" || len(workers.Items) != 1 {
		t.Errorf("the backup is %s with %d workers, want Running with 1", backup.Status.Phase, len(workers.Items))
	}
}

// TestEachBugIsCaught runs the tests above in a process of their own, where they may fail, and reads their reports.
func TestEachBugIsCaught(t *testing.T) {
	for bug, catch := range map[bugs.Bug]struct {
		test   string
		report []string
	}{
		bugs.DuplicateChild: {"TestHarnessCrashPoints/create-pods-1-lose-answer", []string{
			`FAIL: TestHarnessCrashPoints/create-pods-1-lose-answer`,
			`is Running with 2 workers`,
			`create pods default/nightly-\w+ => created, version \d+  \[FAULT: lose-answer\]\n.*create pods default/nightly-\w+ => created`,
		}},
		bugs.TrustedCache: {"TestHarnessStaleCache", []string{
			`is Lost with 1 workers`,
			`controller .*watch pods is held back, so its client does not see ADDED default/nightly-worker`,
			`status.phase: "Starting" -> "Lost"`,
		}},
		bugs.HotLoop: {"TestHarnessQuiet", []string{
			`backups.example.com default/nightly had 100 writes in 0s, and one writer loops: controller`,
			`status.checks: \d+ -> \d+`,
		}},
	} {
		t.Run(string(bug), func(t *testing.T) {
			run := func(test string) ([]byte, error) {
				return exec.CommandContext(t.Context(), os.Args[0], "-plant", string(bug), "-test.run", test, "-test.timeout", "2m").CombinedOutput()
			}
			if output, err := run("TestPlain"); err != nil {
				t.Errorf("the plain test did not pass: %v\n%s", err, output)
			}
			report, err := run(catch.test)
			if err == nil {
				t.Fatalf("%s passed", catch.test)
			}
			for _, pattern := range catch.report {
				if !regexp.MustCompile(pattern).Match(report) {
					t.Errorf("the report lacks %s:\n%s", pattern, report)
				}
			}
		})
	}
}
