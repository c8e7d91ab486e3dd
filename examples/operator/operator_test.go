package operator_test

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mini-apiserver/mini-apiserver/examples/internal/managertest"
	"github.com/mini-apiserver/mini-apiserver/examples/operator"
	"github.com/mini-apiserver/mini-apiserver/server/servertest"
)

var must = managertest.Must

func TestMain(m *testing.M) {
	managertest.Prepare()
	m.Run()
}

func TestLifeOfAWebsite(t *testing.T) {
	srv, c := start(t, servertest.WithControllers("garbagecollector"))
	runOperator(t, srv, "operator")
	ctx, site := t.Context(), createWebsite(t, c)
	key := client.ObjectKeyFromObject(site)

	deployment := &appsv1.Deployment{}
	eventually(t, "the Deployment exists", func() bool { return c.Get(ctx, key, deployment) == nil })
	if !metav1.IsControlledBy(deployment, site) || *deployment.Spec.Replicas != 1 {
		t.Errorf("the Deployment has the owners %v and %d replicas", deployment.OwnerReferences, *deployment.Spec.Replicas)
	}
	deployment.Status = appsv1.DeploymentStatus{Replicas: 1, ReadyReplicas: 1}
	must(t, c.Status().Update(ctx, deployment))
	eventually(t, "the website is ready", func() bool { return c.Get(ctx, key, site) == nil && site.Status.ReadyReplicas == 1 })
	if got := directory(t, c)["blog.example.com"]; got != "default/blog" {
		t.Errorf("the directory gives the host to %q", got)
	}

	err := c.Patch(ctx, site, client.RawPatch("application/merge-patch+json", []byte(`{"spec":{"host":"new.example.com"}}`)))
	if !apierrors.IsInvalid(err) || !strings.Contains(err.Error(), "cannot move to another host") {
		t.Errorf("changing the host gave %v, want the CEL rule's refusal", err)
	}

	must(t, c.Delete(ctx, site))
	eventually(t, "the website and its Deployment are gone", func() bool {
		return apierrors.IsNotFound(c.Get(ctx, key, site)) && apierrors.IsNotFound(c.Get(ctx, key, deployment))
	})
	if hosts := directory(t, c); len(hosts) > 0 {
		t.Errorf("the finalizer left %v in the directory", hosts)
	}
}

func TestTheClaimIsRenewedAfterAnHour(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv, c := start(t)
		// Without leader election, which would renew its Lease 1,800 times in the hour.
		managertest.Run(t, srv.Config(), ctrl.Options{Scheme: c.Scheme()}, operator.SetUp)
		site := createWebsite(t, c)
		renewedAt := func() time.Time {
			must(t, c.Get(t.Context(), client.ObjectKeyFromObject(site), site))
			return site.Status.RenewedAt.Time
		}

		time.Sleep(59 * time.Minute)
		first := renewedAt()
		time.Sleep(2 * time.Minute)
		if passed := renewedAt().Sub(first); passed != time.Hour {
			t.Errorf("the claim was renewed after %v, want an hour", passed)
		}
	})
}

func TestAStandbyTakesOverWhenTheLeaseExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv, c := start(t)
		stopLeader := runOperator(t, srv, "leader")
		srv.AssertQuiet(t, time.Second)
		runOperator(t, srv, "standby")
		stopLeader()
		deployed := func() int {
			return len(srv.Changes(t, servertest.Match{Verb: "create", Resource: "deployments", User: "standby"}))
		}

		createWebsite(t, c)
		time.Sleep(10 * time.Second)
		if deployed() != 0 {
			t.Error("the standby acted while the lease of 15 seconds still ran")
		}
		time.Sleep(20 * time.Second)
		if deployed() != 1 {
			t.Error("the standby has not taken over")
		}
	})
}

func start(t *testing.T, options ...servertest.Option) (*servertest.Server, client.Client) {
	t.Helper()
	srv := servertest.Start(t, append(options, servertest.WithManifests("crd.yaml"))...)
	scheme, err := operator.NewScheme()
	must(t, err)
	c, err := client.New(srv.Config(), client.Options{Scheme: scheme})
	must(t, err)
	return srv, c
}

func runOperator(t *testing.T, srv *servertest.Server, user string) (stop func()) {
	t.Helper()
	scheme, err := operator.NewScheme()
	must(t, err)
	return managertest.Run(t, srv.ConfigFor(user), ctrl.Options{
		Scheme: scheme, LeaderElection: true, LeaderElectionNamespace: operator.Namespace, LeaderElectionID: "website-operator",
	}, operator.SetUp)
}

func createWebsite(t *testing.T, c client.Client) *operator.Website {
	t.Helper()
	site := &operator.Website{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "blog"}, Spec: operator.WebsiteSpec{Host: "blog.example.com"},
	}
	must(t, c.Create(t.Context(), site))
	return site
}

func directory(t *testing.T, c client.Client) map[string]string {
	t.Helper()
	hosts := &corev1.ConfigMap{}
	must(t, c.Get(t.Context(), client.ObjectKey{Namespace: operator.Namespace, Name: operator.Directory}, hosts))
	return hosts.Data
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	condition := func(context.Context) (bool, error) { return holds(), nil }
	if wait.PollUntilContextTimeout(t.Context(), 10*time.Millisecond, time.Minute, true, condition) != nil {
		t.Fatalf("it never came true that %s", what)
	}
}
