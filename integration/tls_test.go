package integration

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestKubectlOverTLS(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	tokens, kubeconfig := filepath.Join(data, "tokens.csv"), filepath.Join(data, "kubeconfig")
	if err := os.WriteFile(tokens, []byte("sesame,bob,7,\"staff,ops\"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	s := serve(t, "--tls", "--data-dir", data, "--token-auth-file", tokens)
	if info, err := os.Stat(kubeconfig); err != nil || info.Mode().Perm() != 0o600 {
		t.Fatalf("the kubeconfig: %v, %v", info, err)
	}
	admin := func(command string) string {
		return s.kubectl(append(strings.Fields(command), "--kubeconfig", kubeconfig)...)
	}
	holder := func(token, command string) string {
		printed, _ := s.tryKubectl("", append(strings.Fields(command), "--token", token, "--certificate-authority", filepath.Join(data, "tls", "ca.crt"))...)
		return printed
	}

	wantText(t, holder("sesame", "auth whoami"), "bob", "[staff ops system:authenticated]")
	wantText(t, holder("sesame", "get services"), "Forbidden")
	admin("create rolebinding ops --clusterrole view --group ops")
	wantText(t, holder("sesame", "get services"), "kubernetes")
	wantText(t, admin("auth can-i --list --as eve --as-group ops"), "deployments.apps")

	admin("create serviceaccount robot")
	wantText(t, holder(strings.TrimSpace(admin("create token robot")), "auth whoami"), "system:serviceaccount:default:robot")
}
