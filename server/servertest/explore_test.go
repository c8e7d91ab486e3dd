package servertest_test

import (
	"context"
	"errors"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/mini-apiserver/mini-apiserver/server/servertest"
)

// polling returns an exploration of a controller that makes a pass every so often.
func polling(every time.Duration, pass func(context.Context, corev1client.CoreV1Interface)) servertest.Exploration {
	return servertest.Exploration{
		Patience: 5 * time.Minute,
		Controller: func(ctx context.Context, config *rest.Config) error {
			go func() { <-make(chan struct{}) }() // a leak must do no harm
			for core := corev1client.NewForConfigOrDie(config); ctx.Err() == nil; time.Sleep(every) {
				pass(ctx, core)
			}
			return nil
		},
		Steps: []servertest.Step{{Do: func(ctx context.Context, config *rest.Config) error {
			object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "order-"}}
			object, err := configMaps(config).Create(ctx, object, metav1.CreateOptions{})
			if err != nil {
				return err
			}
			object.Data = map[string]string{"size": "large"}
			_, err = configMaps(config).Update(ctx, object, metav1.UpdateOptions{})
			return err
		}}},
	}
}

// copyOrders is correct: it keeps a Secret for each ConfigMap.
func copyOrders(ctx context.Context, core corev1client.CoreV1Interface) {
	orders, err := core.ConfigMaps("default").List(ctx, metav1.ListOptions{})
	if err != nil {
		return
	}
	for _, order := range orders.Items {
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: order.Name + "-copy"}, StringData: order.Data}
		if _, err := core.Secrets("default").Update(ctx, secret, metav1.UpdateOptions{}); err != nil {
			_, _ = core.Secrets("default").Create(ctx, secret, metav1.CreateOptions{})
		}
	}
}

var withoutControllers = servertest.WithControllers("none")

func TestExploreAcceptsASlowControllerAndGeneratedNames(t *testing.T) {
	t.Parallel()
	log := &failingTest{TB: t}
	servertest.Explore(log, polling(40*time.Second, copyOrders), withoutControllers)
	output := log.output.String()
	if !strings.Contains(output, "0 findings") || strings.Contains(output, "not tried") {
		t.Errorf("not every plan passed:\n%s", output)
	}
}

func TestExploreAcceptsACounterThatNeverRests(t *testing.T) {
	t.Parallel()
	exploration := polling(30*time.Second, func(ctx context.Context, core corev1client.CoreV1Interface) {
		copyOrders(ctx, core)
		namespace, err := core.Namespaces().Get(ctx, "default", metav1.GetOptions{})
		if err == nil {
			metav1.SetMetaDataAnnotation(&namespace.ObjectMeta, "passes", namespace.Annotations["passes"]+"I")
			_, _ = core.Namespaces().Update(ctx, namespace, metav1.UpdateOptions{})
		}
	})
	exploration.Only = []string{"*/restart", "*/*@*secrets*", "*/fresh"}
	servertest.Explore(t, exploration, withoutControllers)
}

// The undisturbed runs end before this controller's second pass, which a restart merely brings forward.
func TestExploreAcceptsAPassThatComesLate(t *testing.T) {
	t.Parallel()
	exploration := polling(0, nil)
	exploration.Controller = func(ctx context.Context, config *rest.Config) error {
		core := corev1client.NewForConfigOrDie(config)
		copyOrders(ctx, core)
		orders, err := core.ConfigMaps("default").Watch(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		for range orders.ResultChan() {
			time.AfterFunc(4*time.Minute, func() { copyOrders(ctx, core) })
		}
		return nil
	}
	exploration.Only = []string{"*/restart", "*/down"}
	servertest.Explore(t, exploration, withoutControllers)
}

func TestExploreFindsALoopOfTimestamps(t *testing.T) {
	t.Parallel()
	exploration := polling(0, nil)
	exploration.Controller = func(ctx context.Context, config *rest.Config) error {
		orders, err := configMaps(config).Watch(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		for event := range orders.ResultChan() {
			if order, ok := event.Object.(*corev1.ConfigMap); ok {
				order.Annotations = map[string]string{"seen": time.Now().Format(time.RFC3339Nano)}
				_, _ = configMaps(config).Update(ctx, order, metav1.UpdateOptions{})
			}
		}
		return nil
	}
	report := failure(t, func(t testing.TB) { servertest.Explore(t, exploration, withoutControllers) })
	wantIn(t, report, "the controller loops by itself")
}

func TestExploreSaysWhyItCannot(t *testing.T) {
	t.Parallel()
	for want, change := range map[string]func(*servertest.Exploration){
		"needs a Controller and Steps": func(x *servertest.Exploration) { x.Steps = nil },
		`no plan is named "step9"`:     func(x *servertest.Exploration) { x.Only = []string{"step9"} },
		`the step "prepare" fails without any fault: no luck`: func(x *servertest.Exploration) {
			x.Steps[0].Name = "prepare"
			x.Steps[0].Do = func(context.Context, *rest.Config) error { return errors.New("no luck") }
		},
		"the scenario changed nothing": func(x *servertest.Exploration) {
			x.Steps[0].Do = func(context.Context, *rest.Config) error { return nil }
		},
		"must run until it is stopped": func(x *servertest.Exploration) {
			x.Controller = func(context.Context, *rest.Config) error { return nil }
		},
		"the virtual clock cannot advance": func(x *servertest.Exploration) {
			x.Controller = func(context.Context, *rest.Config) error {
				port, err := net.Listen("tcp", "127.0.0.1:0")
				if err == nil {
					_, err = port.Accept()
				}
				return err
			}
		},
	} {
		exploration := polling(time.Minute, copyOrders)
		change(&exploration)
		wantIn(t, failure(t, func(t testing.TB) { servertest.Explore(t, exploration, withoutControllers) }), want)
	}
	synctest.Test(t, func(t *testing.T) {
		report := failure(t, func(t testing.TB) { servertest.Explore(t, polling(time.Minute, copyOrders)) })
		wantIn(t, report, "outside synctest.Test")
	})
}
