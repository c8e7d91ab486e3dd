package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"k8s.io/client-go/util/keyutil"

	"github.com/mini-apiserver/mini-apiserver/internal/profile"
)

// refusalOfFlags returns why the stand-in for kube-apiserver would not start with these flags.
func refusalOfFlags(args ...string) error {
	var f apiserverFlags
	command := &cobra.Command{FParseErrWhitelist: cobra.FParseErrWhitelist{UnknownFlags: true}}
	f.addTo(command)
	if err := command.ParseFlags(args); err != nil {
		return err
	}
	if err := f.validate(command.Flags(), args); err != nil {
		return err
	}
	_, err := f.serverOptions()
	return err
}

func TestTheStandInAcceptsFlagsThatChangeNoAnswer(t *testing.T) {
	const flags = `--profiling --advertise-address 127.0.0.1 --max-requests-inflight=800 --watch-cache=false -v=2
		--audit-log-path=- --request-timeout=60s --feature-gates= --enable-garbage-collector --storage-media-type=application/json
		--enable-admission-plugins=LimitRanger --disable-admission-plugins=ValidatingAdmissionPolicy`
	if err := refusalOfFlags(strings.Fields(flags)...); err != nil {
		t.Error(err)
	}
}

func TestTheStandInRefusesFlagsThatItCannotHonour(t *testing.T) {
	for flags, want := range map[string]string{
		"--oidc-client-id=sesame --profiling --oidc-issuer-url sesame": "honour --oidc-client-id, --oidc-issuer-url;",
		"--request-timeout 2s":                                   "--request-timeout",
		"--enable-garbage-collector=false":                       "--enable-garbage-collector=false",
		"--default-not-ready-toleration-seconds=5":               "--default-not-ready-toleration-seconds=5",
		"--authorization-mode=Node,RBAC":                         "--authorization-mode=Node;",
		"--enable-admission-plugins=LimitRanger,NodeRestriction": "--enable-admission-plugins=NodeRestriction",
		"--service-cluster-ip-range=10.9.0.0/24,fd00::/108":      "--service-cluster-ip-range=fd00::/108",
		"--service-account-issuer=a --service-account-issuer=b":  "--service-account-issuer=b",

		"--enable-admission-plugins=ServiceAccount --disable-admission-plugins=ServiceAccount": "ServiceAccount is in both",
	} {
		err := refusalOfFlags(strings.Fields(flags)...)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "sesame") {
			t.Errorf("%s: got %v, want %q", flags, err, want)
		}
	}
}

func TestTheStandInRefusesAKeyThatItWouldNotVerifyWith(t *testing.T) {
	newKeyFile := func() string {
		key, err := keyutil.MakeEllipticPrivateKeyPEM()
		if err != nil {
			t.Fatal(err)
		}
		return fileWith(t, string(key))
	}
	own, other := newKeyFile(), newKeyFile()
	flags := []string{"--service-account-signing-key-file", own, "--service-account-key-file", own}
	if err := refusalOfFlags(flags...); err != nil {
		t.Error(err)
	}
	if err := refusalOfFlags(append(flags, "--service-account-key-file", other)...); !strings.Contains(fmt.Sprint(err), other) {
		t.Errorf("got %v", err)
	}
}

func TestTheStandInKeepsNoGatesOfTheData(t *testing.T) {
	options, err := (&apiserverFlags{}).serverOptions()
	if err != nil {
		t.Fatal(err)
	}
	p, err := profile.Resume(profile.Options{FeatureGates: options.FeatureGates}, "1.34", "EnvFiles=true")
	if err != nil || p.Enabled("EnvFiles") {
		t.Errorf("got %s, %v", p.Key(), err)
	}
}

func TestTheStandInsPrintAVersion(t *testing.T) {
	for name, want := range map[string]string{"kube-apiserver": "Kubernetes v1.", "etcd.exe": "etcd Version: 3."} {
		var out strings.Builder
		command := commandFor(name)
		command.SetArgs([]string{"--version"})
		command.SetOut(&out)
		command.SetErr(io.Discard)
		if err := command.Execute(); err != nil || !strings.HasPrefix(out.String(), want) {
			t.Errorf("%s printed %q: %v", name, out.String(), err)
		}
	}
}

func TestARealEtcdNamesNoDataFolder(t *testing.T) {
	etcd := httptest.NewServer(http.NotFoundHandler())
	if dataDir, err := standInDataDir(etcd.URL); dataDir != "" || err != nil {
		t.Errorf("got %q, %v", dataDir, err)
	}
	etcd.Close()
	if _, err := standInDataDir(etcd.URL); err == nil {
		t.Error("an etcd that has stopped went unnoticed")
	}
}

func TestAnAssetsFolderRemembersItsRelease(t *testing.T) {
	cache, chosen := t.TempDir(), profile.Options{KubernetesVersion: "1.33", FeatureGates: "EnvFiles=false"}
	other, _ := makeAssets(cache, profile.Options{})
	folder, err := makeAssets(cache, chosen)
	if err != nil || folder == other {
		t.Fatalf("got %s beside %s: %v", folder, other, err)
	}
	if got, err := readProfileFile(programIn(folder, apiserverName)); err != nil || !reflect.DeepEqual(got, chosen) {
		t.Errorf("got %+v, %v", got, err)
	}
}
