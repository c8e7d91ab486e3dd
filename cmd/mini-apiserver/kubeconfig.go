package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/mini-apiserver/mini-apiserver/internal/kubeconfig"
	"github.com/mini-apiserver/mini-apiserver/internal/sysutil"
	"github.com/mini-apiserver/mini-apiserver/server"
)

// checkKubeconfig returns where serve will write its kubeconfig, or "" for no lasting place. It runs before the data
// is opened, so that a refusal leaves everything as it was. given is --kubeconfig; tlsFolder holds the credentials.
func checkKubeconfig(given, tlsFolder string) (path string, err error) {
	if given != "" {
		if err := kubeconfig.Check(given, kubeconfig.DefaultName); err != nil {
			return "", err
		}
		return given, checkFolderOf(given)
	}
	if tlsFolder == "" {
		return "", nil
	}
	path = filepath.Join(tlsFolder, "kubeconfig")
	err = kubeconfig.Check(path, kubeconfig.DefaultName)
	if errors.Is(err, kubeconfig.ErrInUse) {
		return "", nil // replicas on one machine share the folder
	}
	return path, err
}

// checkFolderOf fails unless a file can be made beside a kubeconfig, as its lock will be.
func checkFolderOf(path string) error {
	folder := filepath.Dir(path)
	err := os.MkdirAll(folder, 0o700)
	if err == nil {
		folder, err = os.MkdirTemp(folder, ".probe-")
	}
	if err != nil {
		return fmt.Errorf("the kubeconfig %s cannot be written: %w", path, err)
	}
	return os.Remove(folder)
}

// writeKubeconfig returns the start of a kubectl command for the server, and a function to call when that stops.
// Under TLS a client needs a kubeconfig, so without a path it writes a temporary one.
func writeKubeconfig(s *server.Server, path string) (kubectl string, cleanUp func(), err error) {
	cleanUp = func() {}
	if path == "" && strings.HasPrefix(s.URL(), "http:") {
		return "kubectl --server " + s.URL(), cleanUp, nil
	}
	if path == "" {
		folder, err := os.MkdirTemp("", "mini-apiserver-")
		if err != nil {
			return "", cleanUp, fmt.Errorf("make a folder for the kubeconfig: %w", err)
		}
		cleanUp = func() { _ = os.RemoveAll(folder) }
		path = filepath.Join(folder, "kubeconfig")
	}
	kubectl = fmt.Sprintf("kubectl --kubeconfig %s --context %s", sysutil.ShellQuote(path), kubeconfig.DefaultName)
	return kubectl, cleanUp, kubeconfig.Add(path, kubeconfig.DefaultName, s.Config())
}
