package servertest_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"runtime/pprof"
	"slices"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	statsv1alpha1 "k8s.io/kubelet/pkg/apis/stats/v1alpha1"

	"github.com/mini-apiserver/mini-apiserver/server/servertest"
)

func TestServersFromOneSnapshotAreIndependent(t *testing.T) {
	origin, err := servertest.New()
	must(t, err)
	must(t, create(t, configMaps(origin.Config()), "fixture"))
	snapshot := origin.Snapshot()
	must(t, create(t, configMaps(origin.Config()), "later"))
	must(t, origin.Close())

	for i := range 4 {
		name := fmt.Sprint("own-", i)
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := configMaps(servertest.Start(t, servertest.WithSnapshot(snapshot)).Config())
			wantNames(t, c, "fixture")
			must(t, c.Delete(t.Context(), "fixture", metav1.DeleteOptions{}))
			must(t, create(t, c, name))
			wantNames(t, c, name)
		})
	}
}

func TestCloseLeavesNoGoroutine(t *testing.T) {
	const label = "leak-check"
	labelled := func() string {
		var profile bytes.Buffer
		must(t, pprof.Lookup("goroutine").WriteTo(&profile, 1))
		var stacks string
		for stack := range strings.SplitSeq(profile.String(), "\n\n") {
			if strings.Contains(stack, label) {
				stacks += stack + "\n"
			}
		}
		return stacks
	}
	var srv *servertest.Server
	pprof.Do(t.Context(), pprof.Labels(label, "yes"), func(ctx context.Context) { // goroutines inherit the label
		srv = servertest.Start(t, servertest.WithControllers("all"))
		overPort, err := clientcmd.BuildConfigFromFlags("", srv.Kubeconfig(t))
		must(t, err)
		srv.Inject(t, servertest.Fault{Effect: servertest.HoldEvents})
		for i, c := range []corev1client.ConfigMapInterface{configMaps(srv.Config()), configMaps(overPort)} {
			w, err := c.Watch(ctx, metav1.ListOptions{})
			must(t, err)
			go func() {
				for event := range w.ResultChan() {
					_ = event // only the server's end stops this
				}
			}()
			must(t, create(t, c, fmt.Sprint("map-", i)))
		}
	})
	if labelled() == "" {
		t.Fatal("the check does not see a running server")
	}
	must(t, srv.Close())
	gone := func(context.Context) (bool, error) { return labelled() == "", nil }
	if wait.PollUntilContextTimeout(t.Context(), 5*time.Millisecond, 20*time.Second, true, gone) != nil {
		t.Errorf("these goroutines are left:\n%s", labelled())
	}
	if err := create(t, configMaps(srv.Config()), "late"); err == nil || !strings.Contains(err.Error(), "server is closed") {
		t.Errorf("a request after Close gave %v", err)
	}
}

func TestBuiltInControllersRunInVirtualTime(t *testing.T) {
	withVirtualTime(t, func(t *testing.T, srv *servertest.Server) {
		time.Sleep(3*time.Hour + time.Minute)
		srv.AssertQuiet(t, time.Second)
		jobs := srv.Changes(t, servertest.Match{Verb: "create", Resource: "jobs", User: servertest.BuiltIn})
		if len(jobs) != 3 || jobs[2].Time.Sub(jobs[1].Time).Round(time.Minute) != time.Hour {
			t.Errorf("the record has %+v, want a Job for each of three hours", jobs)
		}
		if nodes := srv.Changes(t, servertest.Match{Verb: "create", Resource: "nodes"}); len(nodes) != 2 {
			t.Errorf("the record has %+v, want two nodes", nodes)
		}
	}, servertest.WithControllers("all"), servertest.WithNodes(2), servertest.WithManifests("testdata/cronjob.yaml"))
}

func TestABadOptionEndsTheTest(t *testing.T) {
	for want, option := range map[string]servertest.Option{
		`no controller "nonsense"`: servertest.WithControllers("nonsense"),
		"missing.yaml":             servertest.WithManifests("testdata/missing.yaml"),
		"NAMESPACE/NAME":           servertest.WithWebhook("webhooks", http.NotFoundHandler()),
	} {
		wantIn(t, failure(t, func(t testing.TB) { servertest.Start(t, option) }), want)
	}
}

func TestAWebhookIsCalledInProcess(t *testing.T) {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /validate", func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil || review.Request.Name == "panic" {
			panic("the handler broke")
		}
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: review.Request.Name == "good"}
		_ = json.NewEncoder(w).Encode(review)
	})
	withVirtualTime(t, func(t *testing.T, srv *servertest.Server) {
		c := configMaps(srv.Config())
		must(t, create(t, c, "good"))
		wantIn(t, fmt.Sprint(create(t, c, "bad")), `admission webhook "names.example.com" denied`)
		wantIn(t, fmt.Sprint(create(t, c, "panic")), "failed calling webhook", "the handler broke")
	}, servertest.WithManifests("testdata/webhook.yaml"), servertest.WithWebhook("system/webhooks", mux))
}

func TestPushedStatsSetConditions(t *testing.T) {
	srv := servertest.Start(t)
	nodes := corev1client.NewForConfigOrDie(srv.Config()).Nodes()
	summary := &statsv1alpha1.Summary{Node: statsv1alpha1.NodeStats{
		NodeName: "small", Memory: &statsv1alpha1.MemoryStats{AvailableBytes: new(uint64(1 << 20)), WorkingSetBytes: new(uint64(1 << 30))},
	}}
	wantIn(t, failure(t, func(t testing.TB) { srv.PushStats(t, "small", summary) }), "404")
	if _, err := nodes.Get(t.Context(), "small", metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		t.Fatalf("a refused push left a node: %v", err)
	}

	_, err := nodes.Create(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "small"}}, metav1.CreateOptions{})
	must(t, err)
	srv.PushStats(t, "small", summary)
	node, err := nodes.Get(t.Context(), "small", metav1.GetOptions{})
	must(t, err)
	wantIn(t, node.Status.String(), "Type:MemoryPressure,Status:True")
	if changes := srv.Changes(t, servertest.Match{Verb: "create", Name: "small"}); len(changes) != 1 {
		t.Errorf("the record has more than API objects: %+v", changes)
	}
}

// In virtual time, a write could fall on the very instant of a hang-up, and be lost.
func TestAnIdleConnectionIsKept(t *testing.T) {
	withVirtualTime(t, func(t *testing.T, srv *servertest.Server) {
		dials, config := 0, srv.Config()
		client := http.Client{Transport: &http.Transport{DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			dials++
			return config.Dial(ctx, network, address)
		}}}
		for range 2 {
			response, err := client.Head(config.Host + "/version")
			must(t, err)
			must(t, response.Body.Close())
			time.Sleep(time.Hour)
		}
		if dials != 1 {
			t.Errorf("the client had to connect %d times", dials)
		}
	})
}

func TestASeedRepeatsWhatTheServerPicks(t *testing.T) {
	picks := func(seed uint64) (values []string) {
		services := corev1client.NewForConfigOrDie(servertest.Start(t, servertest.WithSeed(seed)).Config()).Services("default")
		for range 2 {
			s, err := services.Create(t.Context(), &corev1.Service{
				ObjectMeta: metav1.ObjectMeta{GenerateName: "web-"},
				Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeNodePort, Ports: []corev1.ServicePort{{Port: 80}}},
			}, metav1.CreateOptions{})
			must(t, err)
			values = append(values, s.Name, string(s.UID), s.Spec.ClusterIP, fmt.Sprint(s.Spec.Ports[0].NodePort))
		}
		return values
	}
	first, again, other := picks(1), picks(1), picks(2)
	if !slices.Equal(first, again) {
		t.Errorf("one seed gave %v and %v", first, again)
	}
	for i := range first {
		if first[i] == other[i] {
			t.Errorf("two seeds both gave %s", first[i])
		}
	}
	if slices.Equal(picks(0), picks(0)) {
		t.Error("the values repeat without a seed")
	}
}

func TestAKubeconfigForAUser(t *testing.T) {
	srv := servertest.Start(t, servertest.WithRBAC())
	as := func(user string, groups ...string) error {
		config, err := clientcmd.BuildConfigFromFlags("", srv.KubeconfigFor(t, user, groups...))
		must(t, err)
		return create(t, configMaps(config), user)
	}
	wantIn(t, fmt.Sprint(as("alice")), `User "alice" cannot create`)
	must(t, as("bob", "system:masters"))
}
