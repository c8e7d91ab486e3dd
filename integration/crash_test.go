package integration

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
)

var kills = flag.Int("kills", 4, "how often to kill the server: a quarter each under plain load, in a namespace deletion, in a CRD change and in a first start")

// crashSite is one data folder, its server, and what that has promised.
type crashSite struct {
	*ledger
	t      *testing.T
	folder string
	server *restartable
	round  int
}

func newCrashSite(t *testing.T) *crashSite {
	c := &crashSite{t: t, folder: t.TempDir()}
	// There are hardly more addresses than Services, so a claim that is lost or left behind soon shows.
	c.server = startRestartable(t, "--data-dir", c.folder, "--nodes", "0",
		"--service-cluster-ip-range", "10.0.0.0/27", "--service-node-port-range", "30000-30019")
	c.ledger = &ledger{client: kubernetes.NewForConfigOrDie(c.server.config()), entries: map[string]entry{}, revisions: map[int64]bool{}}
	noError(t, c.applyCRD(t.Context()))
	untilNoError(t, func() error { return c.checkCRD(t.Context()) })
	return c
}

// crash kills the server under load, within a few milliseconds of the return of before.
func (c *crashSite) crash(before func(others *sync.WaitGroup)) {
	const service = "apiVersion: v1\nkind: Service\nspec: {type: NodePort, ports: [{port: 80}]}"
	c.round++
	goal := len(c.revisions) + 30
	var writers sync.WaitGroup
	defer writers.Wait()
	defer c.server.kill()
	for i, load := range [][2]string{
		{"/api/v1/namespaces/default/configmaps/a", "apiVersion: v1\nkind: ConfigMap"},
		{"/api/v1/namespaces/default/services/a", service},
		{"/api/v1/namespaces/default/services/b", service},
		{"/apis/example.com/v1/namespaces/default/gadgets/a", "apiVersion: example.com/v1\nkind: Gadget"},
	} {
		writers.Go(func() {
			if err := c.churn(c.t.Context(), randomFor(c.round, i), load[0], load[1]); apierrors.ReasonForError(err) != "" {
				c.t.Errorf("a write to %s was refused: %v", load[0], err)
			}
		})
	}
	eventually(c.t, "the load has begun", func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		return len(c.revisions) >= goal
	})
	before(&writers)
	time.Sleep(time.Duration(randomFor(c.round, 255).Int64N(int64(5 * time.Millisecond))))
}

func nothingElse(*sync.WaitGroup) {}

func (c *crashSite) deleteANamespace(*sync.WaitGroup) {
	noError(c.t, c.deleteFullNamespace(c.t.Context(), fmt.Sprint("deleted-", c.round)))
}

func (c *crashSite) changeTheCRD(others *sync.WaitGroup) {
	others.Go(func() {
		for err := error(nil); err == nil; {
			err = c.applyCRD(c.t.Context())
		}
	})
}

// follow starts an informer, and returns a function that waits until it agrees with the server.
func (c *crashSite) follow() (awaitAgreement func()) {
	ctx, stop := context.WithCancel(c.t.Context())
	factory := informers.NewSharedInformerFactoryWithOptions(c.client, 0, informers.WithNamespace("default"))
	cache := factory.Core().V1().ConfigMaps().Lister()
	factory.Start(ctx.Done())
	factory.WaitForCacheSync(ctx.Done())
	return func() {
		defer factory.Shutdown()
		defer stop()
		eventually(c.t, "the informer has recovered", func() bool {
			want, got := map[string]string{}, map[string]string{}
			listed, err := c.client.CoreV1().ConfigMaps("default").List(ctx, metav1.ListOptions{})
			noError(c.t, err)
			for _, item := range listed.Items {
				want[item.Name] = item.ResourceVersion
			}
			cached, err := cache.List(labels.Everything())
			noError(c.t, err)
			for _, item := range cached {
				got[item.Name] = item.ResourceVersion
			}
			return maps.Equal(got, want)
		})
	}
}

func TestCrashesLoseNothing(t *testing.T) {
	t.Parallel()
	c := newCrashSite(t)
	for range *kills / 4 {
		awaitAgreement := c.follow()
		for _, before := range []func(*sync.WaitGroup){nothingElse, c.deleteANamespace, c.changeTheCRD} {
			c.crash(before)
			c.server.start()
			noError(t, c.audit(t.Context()))
			untilNoError(t, func() error { return c.checkNamespacesGone(t.Context()) })
		}
		awaitAgreement()
	}
	t.Logf("%d kills, %d acknowledged writes", c.round, len(c.revisions))
}

func TestCrashesInAFirstStartLeaveAFolderThatWorks(t *testing.T) {
	t.Parallel()
	beforeReady := 0
	for round := range *kills / 4 {
		folder := t.TempDir()
		var printed output
		command := exec.Command(serverBinary(t), "serve", "--listen", "127.0.0.1:0", "--data-dir", folder)
		command.Stdout = &printed
		noError(t, command.Start())
		// A first start writes for a few milliseconds only, which eventually would miss.
		for began := time.Now(); time.Since(began) < patience; time.Sleep(200 * time.Microsecond) {
			if files, _ := os.ReadDir(folder); len(files) > 0 {
				break
			}
		}
		time.Sleep(time.Duration(randomFor(round, 0).Int64N(int64(10 * time.Millisecond))))
		noError(t, command.Process.Kill())
		if _ = command.Wait(); printed.String() == "" {
			beforeReady++
		}

		server := serve(t, "--data-dir", folder)
		core := server.client().CoreV1()
		namespaces, err := core.Namespaces().List(t.Context(), metav1.ListOptions{})
		noError(t, err)
		service, err := core.Services("default").Get(t.Context(), "kubernetes", metav1.GetOptions{})
		noError(t, err)
		if len(namespaces.Items) != 4 || service.Spec.ClusterIP != "10.0.0.1" {
			t.Errorf("there are %d namespaces, and the API is at %q", len(namespaces.Items), service.Spec.ClusterIP)
		}
		server.stop()
	}
	t.Logf("%d kills, %d of them before the server was ready", *kills/4, beforeReady)
}

func TestTheCrashCheckCatchesAnOlderDataFile(t *testing.T) {
	t.Parallel()
	c := newCrashSite(t)
	file := filepath.Join(c.folder, "mini-apiserver.db")
	c.crash(nothingElse)
	older, err := os.ReadFile(file)
	noError(t, err)
	c.server.start()
	noError(t, c.audit(t.Context()))
	c.crash(c.deleteANamespace)

	noError(t, os.WriteFile(file, older, 0o600))
	c.server.start()
	wantText(t, fmt.Sprint(c.audit(t.Context())), "an acknowledged write is lost")
	noError(t, c.applyCRD(t.Context()))
	wantText(t, fmt.Sprint(c.audit(t.Context())), "is reused")
}

func TestTheCrashCheckCatchesWhatIsPlantedInTheObjects(t *testing.T) {
	t.Parallel()
	c := newCrashSite(t)
	c.terminating = []string{"default"}
	wantText(t, fmt.Sprint(c.checkNamespacesGone(t.Context())), "is unfinished")

	c.entries[gadgetsPath] = entry{}
	wantText(t, fmt.Sprint(c.checkCRD(t.Context())), "is not refused")

	service := func(ip string, nodePort int32) corev1.Service {
		return corev1.Service{Spec: corev1.ServiceSpec{ClusterIP: ip, Ports: []corev1.ServicePort{{NodePort: nodePort}}}}
	}
	wantText(t, fmt.Sprint(checkAddresses([]corev1.Service{service("10.0.0.2", 30000), service("10.0.0.2", 30001)})), "10.0.0.2 is given twice")
	wantText(t, fmt.Sprint(checkAddresses([]corev1.Service{service("10.0.0.2", 30000), service("10.0.0.3", 30000)})), "30000 is given twice")
}
