package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/mini-apiserver/mini-apiserver/server"
)

// contextName names our context, and its cluster and user.
const contextName = "mini-apiserver"

// addContext adds the server to a kubeconfig file, and keeps whatever else that holds.
func addContext(path string, s *server.Server) error {
	config, err := clientcmd.LoadFromFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		config = clientcmdapi.NewConfig()
	} else if err != nil {
		return fmt.Errorf("%s is left as it is, because it cannot be read as a kubeconfig: %w", path, err)
	}
	config.Clusters[contextName] = &clientcmdapi.Cluster{Server: s.URL()}
	config.AuthInfos[contextName] = &clientcmdapi.AuthInfo{}
	if config.Contexts[contextName] == nil { // an existing one may have a namespace that the user chose
		config.Contexts[contextName] = clientcmdapi.NewContext()
	}
	config.Contexts[contextName].Cluster, config.Contexts[contextName].AuthInfo = contextName, contextName
	if config.CurrentContext == "" {
		config.CurrentContext = contextName
	}
	data, err := clientcmd.Write(*config)
	if err == nil {
		err = replaceFile(path, data)
	}
	if err != nil {
		return fmt.Errorf("write the kubeconfig: %w", err)
	}
	return nil
}

// replaceFile writes a file that only its owner can read, all at once, so that a crash cannot cut it short.
func replaceFile(path string, data []byte) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".new-*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(data)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}

// shellWord quotes text so that it can be pasted into a shell as one word.
func shellWord(text string) string {
	const harmless = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:"
	if strings.Trim(text, harmless) == "" {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
