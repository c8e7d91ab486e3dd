package integration

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

// useDropIn makes envtest start our programs, whatever the environment names.
func useDropIn(t *testing.T) {
	t.Helper()
	folder, err := exec.Command(serverBinary(t), "envtest", "--cache-dir", t.TempDir()).Output()
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("TEST_ASSET_KUBE_APISERVER", filepath.Join(strings.TrimSpace(string(folder)), "kube-apiserver"))
	t.Setenv("TEST_ASSET_ETCD", filepath.Join(strings.TrimSpace(string(folder)), "etcd"))
	t.Setenv("USE_EXISTING_CLUSTER", "false")
}

func startEnvironment(t *testing.T, environment *envtest.Environment) *kubernetes.Clientset {
	t.Helper()
	config, err := environment.Start()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := environment.Stop(); err != nil {
			t.Error(err)
		}
	})
	return kubernetes.NewForConfigOrDie(config)
}

func TestDropInHonoursFlags(t *testing.T) {
	useDropIn(t)
	environment := &envtest.Environment{}
	environment.ControlPlane.GetAPIServer().Configure().Disable("disable-admission-plugins").Enable("profiling").
		Set("service-cluster-ip-range", "10.9.0.0/24").Set("allow-privileged", "false")
	admin := startEnvironment(t, environment).CoreV1()

	if service, err := admin.Services("default").Get(t.Context(), "kubernetes", metav1.GetOptions{}); err != nil || service.Spec.ClusterIP != "10.9.0.1" {
		t.Errorf("the API's Service: %v, %v", service, err)
	}
	_, err := admin.Pods("default").Create(t.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "a"}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "c", Image: "i"}}},
	}, metav1.CreateOptions{})
	wantText(t, fmt.Sprint(err), "service account")

	container := corev1.Container{Name: "c", Image: "i", SecurityContext: &corev1.SecurityContext{Privileged: new(true)}}
	_, err = admin.PodTemplates("default").Create(t.Context(), &corev1.PodTemplate{
		ObjectMeta: metav1.ObjectMeta{Name: "a"},
		Template:   corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{container}}},
	}, metav1.CreateOptions{})
	wantText(t, fmt.Sprint(err), "privileged: Forbidden: disallowed by cluster policy")

	bob, err := environment.AddUser(envtest.User{Name: "bob"}, nil)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := kubernetes.NewForConfigOrDie(bob.Config()).CoreV1().Pods("").List(t.Context(), metav1.ListOptions{}); !apierrors.IsForbidden(err) {
		t.Errorf("a user without rights got %v", err)
	}
}

// isSuite is set for a test that runs again in a process of its own.
const isSuite = "MINI_APISERVER_TEST_IS_SUITE"

func suiteCommand(t *testing.T) *exec.Cmd {
	t.Helper()
	useDropIn(t)
	suite := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	suite.Env = append(os.Environ(), isSuite+"=1", "TMPDIR="+t.TempDir())
	return suite
}

func TestDropInTellsTheSuiteWhyItWillNotStart(t *testing.T) {
	if os.Getenv(isSuite) != "" {
		environment := &envtest.Environment{}
		environment.ControlPlane.GetAPIServer().Configure().Set("oidc-client-id", "a")
		startEnvironment(t, environment)
		return
	}
	printed, err := suiteCommand(t).CombinedOutput()
	if err == nil {
		t.Error("the suite passed")
	}
	wantText(t, string(printed), "standing in for kube-apiserver: cannot honour --oidc-client-id")
}

func TestDropInKeepsObjectsUntilEtcdStops(t *testing.T) {
	useDropIn(t)
	environment := &envtest.Environment{}
	plane := &environment.ControlPlane
	plane.GetAPIServer().CertDir = t.TempDir() // so that the client's certificates outlast a restart
	configMaps := startEnvironment(t, environment).CoreV1().ConfigMaps("default")
	created, err := configMaps.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "a"}}, metav1.CreateOptions{})
	if err != nil {
		t.Fatal(err)
	}

	if err := errors.Join(plane.APIServer.Stop(), plane.APIServer.Start()); err != nil {
		t.Fatal(err)
	}
	kept, err := configMaps.Get(t.Context(), "a", metav1.GetOptions{})
	if err != nil || kept.ResourceVersion != created.ResourceVersion {
		t.Errorf("after a restart of the API server: %v, %v", kept, err)
	}

	if err := errors.Join(plane.Stop(), plane.Start()); err != nil {
		t.Fatal(err)
	}
	if _, err := configMaps.Get(t.Context(), "a", metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		t.Errorf("after a restart of etcd: %v", err)
	}
}

func TestDropInRunsTheControllersThatAreNamed(t *testing.T) {
	useDropIn(t)
	t.Setenv("MINI_APISERVER_CONTROLLERS", "namespace,simulated-nodes")
	admin := startEnvironment(t, &envtest.Environment{}).CoreV1()
	eventually(t, "there is a node", func() bool {
		nodes, err := admin.Nodes().List(t.Context(), metav1.ListOptions{})
		return err == nil && len(nodes.Items) == 1
	})
	namespaces := admin.Namespaces()
	if _, err := namespaces.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "a"}}, metav1.CreateOptions{}); err != nil {
		t.Fatal(err)
	}
	if err := namespaces.Delete(t.Context(), "a", metav1.DeleteOptions{}); err != nil {
		t.Fatal(err)
	}
	eventually(t, "the namespace is gone", func() bool {
		_, err := namespaces.Get(t.Context(), "a", metav1.GetOptions{})
		return apierrors.IsNotFound(err)
	})
}

func TestDropInDoesNotOutliveACrashedSuite(t *testing.T) {
	if os.Getenv(isSuite) != "" {
		environment := &envtest.Environment{}
		startEnvironment(t, environment)
		fmt.Println(environment.Config.Host, environment.ControlPlane.Etcd.URL)
		_, _ = io.Copy(io.Discard, os.Stdin) // until it is killed
		return
	}

	suite := suiteCommand(t)
	_, _ = suite.StdinPipe() // these fail only after Start
	stdout, _ := suite.StdoutPipe()
	if err := suite.Start(); err != nil {
		t.Fatal(err)
	}
	line, _ := bufio.NewReader(stdout).ReadString('\n')
	isListening := func(address string) bool {
		parsed, err := url.Parse(address)
		if err != nil || parsed.Host == "" {
			t.Fatalf("the suite printed %q", line)
		}
		conn, err := net.Dial("tcp", parsed.Host)
		return err == nil && conn.Close() == nil
	}
	apiserver, etcd, _ := strings.Cut(strings.TrimSpace(line), " ")
	if !isListening(apiserver) || !isListening(etcd) {
		t.Fatal("the programs are not running")
	}
	_ = suite.Process.Kill()
	_ = suite.Wait()
	eventually(t, "both programs have ended", func() bool { return !isListening(apiserver) && !isListening(etcd) })
}
