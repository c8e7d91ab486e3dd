package database_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mini-apiserver/mini-apiserver/examples/database"
	"github.com/mini-apiserver/mini-apiserver/server/servertest"
)

var (
	plant = flag.String("plant", "", "the variant for TestExplore, from variants.go")
	full  = flag.Bool("full", false, "try every plan on each bug and habit")
)

func TestMain(m *testing.M) {
	ctrl.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	// With streaming lists a cache cannot go back in time, so the stale plans would be skipped.
	_ = os.Setenv("KUBE_FEATURE_WatchListClient", "false")
	m.Run()
}

// To read a report: go test ./database -run 'TestExplore$' -plant half-done
func TestExplore(t *testing.T) {
	servertest.Explore(t, lifecycle(database.Variant(*plant)), servertest.WithManifests("crd.yaml"))
}

func lifecycle(variant database.Variant) servertest.Exploration {
	shop := &database.Database{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "shop"},
		Spec:       database.Spec{Replicas: 2, Exposed: true},
	}
	patch := func(spec string) func(context.Context, client.Client) error {
		return func(ctx context.Context, c client.Client) error {
			return c.Patch(ctx, shop, client.RawPatch(types.MergePatchType, []byte(`{"spec":`+spec+`}`)))
		}
	}
	return servertest.Exploration{
		Controller: func(ctx context.Context, config *rest.Config) error { return database.Run(ctx, config, variant) },
		Steps: []servertest.Step{
			step("install", func(ctx context.Context, c client.Client) error { return c.Create(ctx, shop) }),
			step("shrink", patch(`{"replicas": 1}`)),
			step("grow", patch(`{"replicas": 2, "exposed": false}`)),
			step("remove", func(ctx context.Context, c client.Client) error { return c.Delete(ctx, shop) }),
		},
	}
}

func step(name string, do func(context.Context, client.Client) error) servertest.Step {
	return servertest.Step{Name: name, Do: func(ctx context.Context, config *rest.Config) error {
		scheme, err := database.NewScheme()
		if err != nil {
			return err
		}
		c, err := client.New(config, client.Options{Scheme: scheme})
		if err != nil {
			return err
		}
		return do(ctx, c)
	}}
}

func TestHabitsAreNoFindings(t *testing.T) {
	for _, habit := range database.Habits {
		t.Run(string(habit), func(t *testing.T) {
			exploration := lifecycle(habit)
			if !*full {
				exploration.Steps = exploration.Steps[:2]
				exploration.Only = []string{"step2/conflict", "step2/crash@delete*", "step1/l*@*secrets*"}
			}
			servertest.Explore(t, exploration, servertest.WithManifests("crd.yaml"))
		})
	}
}

// findings keeps a report from failing the test.
type findings struct {
	*testing.T
	report string
}

func (f *findings) Errorf(format string, args ...any) { f.report += fmt.Sprintf(format, args...) }

func TestEachBugIsFound(t *testing.T) {
	for bug, want := range map[database.Variant]string{
		database.PasswordInMemory: "secrets/shop data.password gets a new value; without the fault it keeps the old one",
		database.HalfDone:         "configmaps/shop is missing",
		database.DropsError:       "configmaps/kube-public/default.shop exists",
		database.DiesOnError:      "the controller ended: Internal error",
		database.TrustsError:      "pods/shop-agent-* are 2 in number; without the fault they are 1",
		database.DropsConflict:    "databases.example.com/shop status.",
		database.TrustsCache:      "pods/shop-agent-* are",
		database.IgnoresTombstone: "configmaps/kube-public/default.shop exists",
		database.NoFinalizer:      "configmaps/kube-public/default.shop exists",
		database.DeletesFromCache: "persistentvolumeclaims/shop-data-1 is deleted and made again",
		database.UnwatchedChild:   `Ignore: []string{"drift:services/shop"}`,
		database.LeavesService:    `Ignore: []string{"fresh:services/shop"}`,
		database.CountsPasses:     "databases.example.com/shop is ",
	} {
		t.Run(string(bug), func(t *testing.T) {
			exploration, found := lifecycle(bug), &findings{T: t}
			if !*full {
				plan := database.Bugs[bug]
				lastStep := plan[len("step")] - '0'
				exploration.Steps, exploration.Only = exploration.Steps[:lastStep], []string{plan}
			}
			// On a busy machine a cache also lags by itself, and a bug that strikes without its fault is no finding.
			for try := 0; try < 4 && !strings.Contains(found.report, want); try++ {
				servertest.Explore(found, exploration, servertest.WithManifests("crd.yaml"))
			}
			if !strings.Contains(found.report, want) {
				t.Errorf("the report lacks %q:\n%s", want, found.report)
			}
		})
	}
}
