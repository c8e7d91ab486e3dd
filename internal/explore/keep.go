package explore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"k8s.io/client-go/rest"

	"github.com/mini-apiserver/mini-apiserver/internal/cluster"
	"github.com/mini-apiserver/mini-apiserver/internal/kubeconfig"
)

// Keep serves the cluster as a finding's plan left it, without the controller, until ctx ends.
func (c Config) Keep(ctx context.Context, f *Finding, out io.Writer) (err error) {
	local, err := cluster.StartLocal(ctx, c.clusterFrom(f.state))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, local.Close()) }()
	dir, err := os.MkdirTemp("", "mini-apiserver-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	host, err := local.OpenPort()
	if err != nil {
		return err
	}
	path := filepath.Join(dir, "kubeconfig")
	if err := kubeconfig.Add(path, kubeconfig.DefaultName, &rest.Config{Host: host}); err != nil {
		return err
	}
	fmt.Fprintf(out, "The cluster is up as %s left it, until you interrupt this:\n  export KUBECONFIG=%s\n",
		f.Plan, ShellWords(path))
	<-ctx.Done()
	return nil
}

// ShellWords joins words into a command line for a POSIX shell.
func ShellWords(words ...string) string {
	plain := regexp.MustCompile(`^[\w@%+=:,./-]+$`)
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = word
		if !plain.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
