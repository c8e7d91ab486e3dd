package integration

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
)

// flags returns what points a command at the cluster.
func (c *etcdCluster) flags() []string {
	flags := []string{"--etcd-servers", strings.Join(c.options.Servers, ",")}
	if o := c.options; o.CAFile != "" {
		flags = append(flags, "--etcd-cafile", o.CAFile, "--etcd-certfile", o.CertFile, "--etcd-keyfile", o.KeyFile)
	}
	return flags
}

// serve starts a replica.
func (c *etcdCluster) serve(t testing.TB, flags ...string) *process {
	return serve(t, append(c.flags(), flags...)...)
}

func namedConfigMap(name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

// replicaPair is two servers on one etcd.
type replicaPair struct {
	servers [2]*process
	clients [2]typedcorev1.CoreV1Interface
}

func TestEtcdReplicasAgree(t *testing.T) {
	t.Parallel()
	cluster := startEtcd(t, etcdSetup{tls: true})
	var pair replicaPair
	for i := range pair.servers {
		pair.servers[i] = cluster.serve(t, "--controllers", "none", "--service-cluster-ip-range", "10.0.0.0/24", "--service-node-port-range", "30000-30255")
		pair.clients[i] = pair.servers[i].client().CoreV1()
	}
	for name, test := range map[string]func(*testing.T, string){
		"reads":     pair.readEachOthersWrites,
		"lists":     pair.continueEachOthersLists,
		"addresses": pair.shareNoAddress,
		"quota":     pair.shareAQuota,
		"crds":      pair.shareCRDs,
		"stats":     pair.shareStats,
	} {
		t.Run(name, func(t *testing.T) {
			_, err := pair.clients[0].Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
			noError(t, err)
			test(t, name)
		})
	}
}

// atOnce makes a number of calls through both replicas, and returns their errors.
func (p replicaPair) atOnce(count int, call func(i int, writer, other typedcorev1.CoreV1Interface) error) []error {
	errs := make([]error, count)
	var group sync.WaitGroup
	for i := range count {
		group.Go(func() { errs[i] = call(i, p.clients[i%2], p.clients[1-i%2]) })
	}
	group.Wait()
	return errs
}

func (p replicaPair) readEachOthersWrites(t *testing.T, namespace string) {
	noError(t, errors.Join(p.atOnce(16, func(i int, writer, other typedcorev1.CoreV1Interface) error {
		for round := range 5 {
			written, err := writer.ConfigMaps(namespace).Create(t.Context(), namedConfigMap(fmt.Sprint("c", i, "-", round)), metav1.CreateOptions{})
			if err != nil {
				return err
			}
			if read, err := other.ConfigMaps(namespace).Get(t.Context(), written.Name, metav1.GetOptions{}); err != nil {
				return err
			} else if read.ResourceVersion != written.ResourceVersion {
				return fmt.Errorf("wrote version %s and read %s", written.ResourceVersion, read.ResourceVersion)
			}
		}
		return nil
	})...))
}

func (p replicaPair) continueEachOthersLists(t *testing.T, namespace string) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	first, second := p.clients[0].ConfigMaps(namespace), p.clients[1].ConfigMaps(namespace)
	for _, name := range []string{"a", "b", "c"} {
		_, err := first.Create(ctx, namedConfigMap(name), metav1.CreateOptions{})
		noError(t, err)
	}
	page, err := first.List(ctx, metav1.ListOptions{Limit: 1})
	noError(t, err)
	_, err = second.Create(ctx, namedConfigMap("d"), metav1.CreateOptions{})
	noError(t, errors.Join(err, first.Delete(ctx, "b", metav1.DeleteOptions{})))

	rest, err := second.List(ctx, metav1.ListOptions{Continue: page.Continue})
	noError(t, err)
	changes, err := second.Watch(ctx, metav1.ListOptions{ResourceVersion: page.ResourceVersion})
	noError(t, err)
	defer changes.Stop()
	var got []string
	for _, item := range append(page.Items, rest.Items...) {
		got = append(got, item.Name)
	}
	for range 2 {
		event := <-changes.ResultChan()
		if object, ok := event.Object.(*corev1.ConfigMap); ok {
			got = append(got, fmt.Sprint(event.Type, " ", object.Name))
		}
	}
	if got, want := strings.Join(got, ", "), "a, b, c, ADDED d, DELETED b"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

// The ranges are so small that the replicas are sure to reach for the same addresses.
func (p replicaPair) shareNoAddress(t *testing.T, namespace string) {
	const count = 200
	noError(t, errors.Join(p.atOnce(count, func(i int, writer, _ typedcorev1.CoreV1Interface) error {
		_, err := writer.Services(namespace).Create(t.Context(), &corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("s", i)},
			Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeNodePort, Ports: []corev1.ServicePort{{Port: 80}}},
		}, metav1.CreateOptions{})
		return err
	})...))
	services, err := p.clients[0].Services(namespace).List(t.Context(), metav1.ListOptions{})
	noError(t, err)
	addresses, ports := map[string]bool{}, map[int32]bool{}
	for _, service := range services.Items {
		addresses[service.Spec.ClusterIP], ports[service.Spec.Ports[0].NodePort] = true, true
	}
	if len(addresses) != count || len(ports) != count {
		t.Errorf("%d Services have %d addresses and %d node ports", len(services.Items), len(addresses), len(ports))
	}
}

func (p replicaPair) shareAQuota(t *testing.T, namespace string) {
	const allowed = 10
	quotas, hard := p.clients[0].ResourceQuotas(namespace), corev1.ResourceList{"configmaps": *resource.NewQuantity(allowed, resource.DecimalSI)}
	quota, err := quotas.Create(t.Context(), &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Name: "q"}, Spec: corev1.ResourceQuotaSpec{Hard: hard}}, metav1.CreateOptions{})
	noError(t, err)
	quota.Status = corev1.ResourceQuotaStatus{Hard: hard, Used: corev1.ResourceList{"configmaps": resource.MustParse("0")}}
	_, err = quotas.UpdateStatus(t.Context(), quota, metav1.UpdateOptions{})
	noError(t, err)
	created := 0
	for _, err := range p.atOnce(4*allowed, func(i int, writer, _ typedcorev1.CoreV1Interface) error {
		_, err := writer.ConfigMaps(namespace).Create(t.Context(), namedConfigMap(fmt.Sprint("c", i)), metav1.CreateOptions{})
		return err
	}) {
		if err == nil {
			created++
		} else if !apierrors.IsForbidden(err) {
			t.Error(err)
		}
	}
	if created != allowed {
		t.Errorf("created %d within a quota of %d", created, allowed)
	}
}

const gadgetDefinition = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Gadget, plural: gadgets}
  versions:
  - name: v1
    served: true
    storage: true
    schema: {openAPIV3Schema: {type: object, properties: {size: {type: integer, maximum: 5}}}}
`

func gadget(name string, size int) string {
	return fmt.Sprintf("{apiVersion: example.com/v1, kind: Gadget, metadata: {name: %s}, size: %d}", name, size)
}

func (p replicaPair) shareCRDs(t *testing.T, namespace string) {
	first, second := p.servers[0], p.servers[1]
	first.kubectlWith(gadgetDefinition, "apply", "-f", "-")
	first.kubectl("wait", "--for", "condition=Established", "crd/gadgets.example.com")
	second.kubectlWith("---\n"+gadget("small", 4), "create", "-n", namespace, "-f", "-")
	wantText(t, first.kubectl("get", "gadgets", "-n", namespace), "small")

	second.kubectlWith(strings.Replace(gadgetDefinition, "maximum: 5", "maximum: 3", 1), "apply", "-f", "-")
	printed, _ := first.tryKubectl("---\n"+gadget("large", 4), "create", "-n", namespace, "-f", "-")
	wantText(t, printed, "less than or equal to 3")

	first.kubectl("delete", "crd", "gadgets.example.com")
	printed, _ = second.tryKubectl("", "get", "--raw", "/apis/example.com/v1/gadgets")
	wantText(t, printed, "NotFound")
}

func (p replicaPair) shareStats(t *testing.T, node string) {
	summary := filepath.Join(t.TempDir(), "summary.json")
	noError(t, os.WriteFile(summary, []byte(`{"node": {"nodeName": "`+node+`", "startTime": "2026-01-01T00:00:00Z",
		"memory": {"time": "2026-01-01T00:00:00Z", "workingSetBytes": 123456789}}, "pods": []}`), 0o600))
	mustRun(t, "stats", "push", "--server", p.servers[0].url, "--node", node, "--from", summary, "--once")
	wantText(t, p.servers[1].kubectl("get", "--raw", "/api/v1/nodes/"+node+"/proxy/stats/summary"), "123456789")
}

func TestEtcdOutageAndLimitsAsClientsSeeThem(t *testing.T) {
	t.Parallel()
	cluster := startEtcd(t, etcdSetup{flags: []string{"--max-request-bytes", "300000", "--quota-backend-bytes", "2000000"}})
	server := cluster.serve(t, "--controllers", "none")
	client := server.client().CoreV1()
	create := func(size int) error {
		_, err := client.ConfigMaps("default").Create(t.Context(), &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{GenerateName: "c"}, Data: map[string]string{"k": strings.Repeat("x", size)},
		}, metav1.CreateOptions{})
		return err
	}
	readiness := func(want string) func() error {
		return func() error {
			body, _ := client.RESTClient().Get().AbsPath("/readyz").DoRaw(t.Context())
			return expectPhrase(errors.New(string(body)), want)
		}
	}
	if err := create(400_000); !apierrors.IsRequestEntityTooLargeError(err) {
		t.Errorf("beyond etcd's limit: got %v", err)
	}

	cluster.members[0].kill()
	untilNoError(t, readiness("no member of etcd can be reached"))
	if err := create(1); !apierrors.IsServiceUnavailable(err) {
		t.Errorf("without etcd: got %v", err)
	}
	cluster.members[0].start()
	untilNoError(t, func() error { return create(1) })
	server.kubectl("get", "--raw", "/readyz")

	untilNoError(t, func() error { return expectPhrase(create(200_000), "database space exceeded") })
	var status *apierrors.StatusError
	if err := create(1); !errors.As(err, &status) || status.ErrStatus.Code != 507 {
		t.Errorf("beyond etcd's quota: got %v", err)
	}
	noError(t, readiness("NOSPACE")())
}
