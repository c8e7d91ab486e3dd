package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/mini-apiserver/mini-apiserver/server"
)

// writeKubeconfig returns the start of a kubectl command for the server, and a function to call when that stops.
// Under TLS a client needs a kubeconfig, so if no path is given it goes to the folder, or else to a temporary one.
func writeKubeconfig(s *server.Server, path, folder string) (kubectl string, cleanUp func(), err error) {
	cleanUp = func() {}
	if path == "" && strings.HasPrefix(s.URL(), "http:") {
		return "kubectl --server " + s.URL(), cleanUp, nil
	}
	if path == "" && folder == "" {
		if folder, err = os.MkdirTemp("", "mini-apiserver-"); err != nil {
			return "", cleanUp, fmt.Errorf("make a folder for the kubeconfig: %w", err)
		}
		cleanUp = func() { _ = os.RemoveAll(folder) }
	}
	path = cmp.Or(path, filepath.Join(folder, "kubeconfig"))
	return fmt.Sprintf("kubectl --kubeconfig %s --context %s", shellWord(path), server.KubeconfigContext), cleanUp, s.WriteKubeconfig(path)
}

// shellWord quotes text so that it can be pasted into a shell as one word.
func shellWord(text string) string {
	const harmless = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:"
	if strings.Trim(text, harmless) == "" {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
