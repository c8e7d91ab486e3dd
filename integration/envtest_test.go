package integration

import (
	"bufio"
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

func TestDropInHonoursFlagsAndNamesTheRest(t *testing.T) {
	useDropIn(t)
	var log output
	environment := &envtest.Environment{}
	apiserver := environment.ControlPlane.GetAPIServer()
	apiserver.Err = &log
	apiserver.Configure().Disable("disable-admission-plugins").Enable("profiling").Set("oidc-client-id", "sesame").
		Set("enable-admission-plugins", "LimitRanger,NodeRestriction").Set("service-cluster-ip-range", "10.9.0.0/24,fd00::/108")
	admin := startEnvironment(t, environment).CoreV1()

	if service, err := admin.Services("default").Get(t.Context(), "kubernetes", metav1.GetOptions{}); err != nil || service.Spec.ClusterIP != "10.9.0.1" {
		t.Errorf("the API's Service: %v, %v", service, err)
	}
	_, err := admin.Pods("default").Create(t.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "a"}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "c", Image: "i"}}},
	}, metav1.CreateOptions{})
	wantText(t, fmt.Sprint(err), "service account")

	bob, err := environment.AddUser(envtest.User{Name: "bob"}, nil)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := kubernetes.NewForConfigOrDie(bob.Config()).CoreV1().Pods("").List(t.Context(), metav1.ListOptions{}); !apierrors.IsForbidden(err) {
		t.Errorf("a user without rights got %v", err)
	}
	eventually(t, "the server has logged its start", func() bool { return strings.Contains(log.String(), "standing in") })
	wantText(t, log.String(), `["--oidc-client-id", "--profiling", "--enable-admission-plugins=NodeRestriction", "--service-cluster-ip-range=fd00::/108"]`)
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
	const isSuite = "MINI_APISERVER_TEST_IS_SUITE"
	if os.Getenv(isSuite) != "" {
		environment := &envtest.Environment{}
		startEnvironment(t, environment)
		fmt.Println(environment.Config.Host, environment.ControlPlane.Etcd.URL)
		_, _ = io.Copy(io.Discard, os.Stdin) // until it is killed
		return
	}

	useDropIn(t)
	suite := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	suite.Env = append(os.Environ(), isSuite+"=1", "TMPDIR="+t.TempDir())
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
