package integration

import (
	"context"
	"maps"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// tryRun runs a command of the binary to its end, and returns all that it printed.
func tryRun(t testing.TB, args ...string) (string, error) {
	binary := serverBinary(t) // built before the clock starts
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	command, home := exec.CommandContext(ctx, binary, args...), t.TempDir()
	command.Env = []string{"HOME=" + home, "XDG_DATA_HOME=" + home}
	printed, err := command.CombinedOutput()
	return string(printed), err
}

func mustRun(t testing.TB, args ...string) string {
	t.Helper()
	printed, err := tryRun(t, args...)
	if err != nil {
		t.Fatalf("%v: %v\n%s", args, err, printed)
	}
	return printed
}

func wantRunToFail(t testing.TB, phrase string, args ...string) {
	t.Helper()
	printed, err := tryRun(t, args...)
	if err == nil {
		t.Errorf("%v succeeded", args)
	}
	wantText(t, printed, phrase)
}

func TestSnapshotGoesFromBoltToEtcdAndBack(t *testing.T) {
	t.Parallel()
	cluster, data, file := startEtcd(t, etcdSetup{}), t.TempDir(), filepath.Join(t.TempDir(), "backup")
	server := serve(t, "--data-dir", data, "--controllers", "none")
	server.kubectlWith(gadgetDefinition, "apply", "-f", "-")
	server.kubectl("wait", "--for", "condition=Established", "crd/gadgets.example.com")
	server.kubectlWith("---\n"+gadget("saved", 1), "create", "-f", "-")
	server.kubectl("create", "service", "nodeport", "saved", "--tcp", "80", "--node-port", "30080")
	server.kubectl("create", "configmap", "saved")
	// As JSON, which escapes each bracket, it is far beyond etcd's limit.
	xml := namedConfigMap("xml")
	xml.Data = map[string]string{"a.xml": strings.Repeat("<a></a>", 113_000)}
	_, err := server.client().CoreV1().ConfigMaps("default").Create(t.Context(), xml, metav1.CreateOptions{})
	noError(t, err)
	identities := func() string {
		return server.kubectl("get", "namespaces,services,configmaps,crds,gadgets", "-o", "custom-columns=:.metadata.name,:.metadata.uid,:.spec.clusterIP")
	}
	want := identities()

	for _, destination := range [][]string{cluster.flags(), {"--data-dir", data, "--force"}} {
		wantText(t, mustRun(t, "snapshot", "save", file, "--server", server.url), "Saved")
		wantText(t, mustRun(t, "snapshot", "check", file), "is whole")
		configMaps := server.client().CoreV1().ConfigMaps("default")
		server.kubectl("create", "configmap", "too-late")
		old, err := configMaps.List(t.Context(), metav1.ListOptions{Limit: 1})
		noError(t, err)
		server.stop()

		wantText(t, mustRun(t, append([]string{"snapshot", "restore", file}, destination...)...), "Restored")
		server = serve(t, destination[0], destination[1], "--controllers", "none")
		if got := identities(); got != want {
			t.Errorf("restored to %v:\n%s\nwant:\n%s", destination, got, want)
		}
		printed, _ := server.tryKubectl("", "create", "service", "nodeport", "same-port", "--tcp", "80", "--node-port", "30080")
		wantText(t, printed, "already allocated")

		configMaps = server.client().CoreV1().ConfigMaps("default")
		restored, err := configMaps.Get(t.Context(), xml.Name, metav1.GetOptions{})
		noError(t, err)
		if !maps.Equal(restored.Data, xml.Data) {
			t.Error("the large ConfigMap has changed")
		}
		restored.Labels = map[string]string{"updated": "yes"}
		_, err = configMaps.Update(t.Context(), restored, metav1.UpdateOptions{})
		noError(t, err)
		_, pageErr := configMaps.List(t.Context(), metav1.ListOptions{Continue: old.Continue})
		_, listErr := configMaps.List(t.Context(), metav1.ListOptions{ResourceVersion: old.ResourceVersion, ResourceVersionMatch: metav1.ResourceVersionMatchExact})
		_, updateErr := configMaps.Update(t.Context(), &old.Items[0], metav1.UpdateOptions{})
		if !apierrors.IsResourceExpired(pageErr) || !apierrors.IsResourceExpired(listErr) || !apierrors.IsConflict(updateErr) {
			t.Errorf("an old client got %v, %v and %v", pageErr, listErr, updateErr)
		}
		wantText(t, server.kubectl("get", "--raw", "/api/v1/configmaps?watch=1&resourceVersion="+old.ResourceVersion), `"code":410`)
	}

	wantRunToFail(t, "add --force", "snapshot", "restore", file, "--data-dir", data)
	wantRunToFail(t, "add --force", append([]string{"snapshot", "restore", file}, cluster.flags()...)...)
	wantRunToFail(t, "names no server", "snapshot", "restore", file, "--etcd-prefix", "/mine")
	wantRunToFail(t, "another server is using", "snapshot", "compact", data)
	wantRunToFail(t, "it is a snapshot", "snapshot", "compact", file)
	wantRunToFail(t, "usage: mini-apiserver snapshot save FILE", "snapshot", "save")
	wantRunToFail(t, "answered 404", "snapshot", "save", file, "--server", server.url+"/elsewhere")
	server.stop()
	wantText(t, mustRun(t, "snapshot", "compact", "--data-dir", data), "went from")
	wantText(t, mustRun(t, "snapshot", "check", "--data-dir", data), "is whole")
}
