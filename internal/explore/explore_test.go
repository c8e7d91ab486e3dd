package explore

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
)

// toy explores a controller that makes a Secret for a ConfigMap. onError says what it does if that fails.
func toy(t *testing.T, onError func(error) error) Config {
	meta := metav1.ObjectMeta{Name: "toy"}
	clientOf := func(s *Session) *corev1client.CoreV1Client {
		config := s.Config()
		config.ContentType = runtime.ContentTypeJSON
		return corev1client.NewForConfigOrDie(config)
	}
	return Config{
		Only: []string{"step1/fail"}, Parallel: 1, Replay: func(plan string) string { return plan },
		VirtualTime: func(run func()) error {
			synctest.Test(t, func(*testing.T) { run() })
			return nil
		},
		Scenario: []Part{{Run: func(ctx context.Context, s *Session) error {
			order := &corev1.ConfigMap{ObjectMeta: meta}
			_, err := clientOf(s).ConfigMaps("default").Create(ctx, order, metav1.CreateOptions{})
			return err
		}}},
		Controller: func(ctx context.Context, s *Session) error {
			core := clientOf(s)
			w, err := core.ConfigMaps("default").Watch(ctx, metav1.ListOptions{FieldSelector: "metadata.name=toy"})
			if err != nil {
				return err
			}
			defer w.Stop()
			for range w.ResultChan() {
				_, err := core.Secrets("default").Create(ctx, &corev1.Secret{ObjectMeta: meta}, metav1.CreateOptions{})
				if err != nil && onError(err) != nil {
					return err
				}
			}
			return nil
		},
	}
}

func TestABudgetThatEndsTooEarlyIsAnError(t *testing.T) {
	const unconfirmed = "the wrong state after step1/fail@create-secrets-toy-1 was confirmed; raise the budget"
	for name, test := range map[string]struct {
		onError func(error) error
		// runs is how many runs of plans fit the budget.
		runs int
		only []string
		want string
	}{
		"a wrong state": {func(error) error { return nil }, 1, []string{"step1/fail"}, unconfirmed},
		"an exit":       {func(err error) error { return err }, 1, []string{"step1/fail"}, unconfirmed},
		"no plan":       {func(error) error { return nil }, 0, nil, "before any plan had ended; raise the budget"},
		"plans left":    {func(error) error { return nil }, 1, []string{"*/restart"}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithCancelCause(t.Context())
			defer cancel(nil)
			config := toy(t, test.onError)
			const undisturbedRuns = 2 + replays
			inVirtualTime, left := config.VirtualTime, undisturbedRuns+test.runs
			config.Only, config.VirtualTime = test.only, func(run func()) error {
				if left--; left == 0 {
					defer cancel(errBudget)
				}
				return inVirtualTime(run)
			}
			report, err := Run(ctx, config)
			if report == nil || len(report.NotTried) == 0 {
				t.Fatalf("got the report %v, and %v", report, err)
			}
			if (err == nil) != (test.want == "") || err != nil && !strings.Contains(err.Error(), test.want) {
				t.Errorf("got %v, want %q", err, test.want)
			}
		})
	}
}

func TestIgnoreKnowsAResourceThatTheScenarioDefines(t *testing.T) {
	config := toy(t, func(error) error { return nil })
	config.Scenario = append(config.Scenario, Part{Run: func(ctx context.Context, s *Session) error {
		return corev1client.NewForConfigOrDie(s.Config()).RESTClient().Post().
			AbsPath("/apis/apiextensions.k8s.io/v1/customresourcedefinitions").
			SetHeader("Content-Type", runtime.ContentTypeJSON).
			Body([]byte(`{"metadata": {"name": "widgets.example.com"}, "spec": {"group": "example.com",
				"scope": "Cluster", "names": {"plural": "widgets", "kind": "Widget"}, "versions": [{"name": "v1",
				"served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}}]}}`)).
			Do(ctx).Error()
	}})
	config.Ignore = []string{"secrets/toy", "widgets.example.com/a", "widget/b"}
	if _, err := Run(t.Context(), config); err == nil || !strings.Contains(err.Error(), `cannot ignore "widget/b"`) {
		t.Errorf("got %v, want only the last pattern refused", err)
	}
}
