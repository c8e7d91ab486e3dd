// Package kubeconfig adds a server's context to a kubeconfig file. It refuses any file of which a rewrite would lose
// more than the comments, and any context whose server is still running.
//
// Start reading at [Add].
package kubeconfig

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	yamlv3 "go.yaml.in/yaml/v3"
	"k8s.io/client-go/rest"
	v1 "k8s.io/client-go/tools/clientcmd/api/v1"
	"sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"github.com/mini-apiserver/mini-apiserver/internal/sysutil"
)

// DefaultName names a server's context unless it is given another.
const DefaultName = "mini-apiserver"

const lockTimeout = 3 * time.Second

// Check returns why [Add] would refuse the file or the context. It changes nothing.
func Check(path, name string) error {
	config, err := read(path)
	if err != nil {
		return err
	}
	return checkUnused(config, path, name)
}

// Add writes a context, a cluster and a user of one name, from a client's host and credentials.
// It keeps the file's other entries, and makes the context current if none is.
func Add(path, name string, client *rest.Config) error {
	return edit(path, func(config *v1.Config) error {
		if err := checkUnused(config, path, name, client.Host); err != nil {
			return err
		}
		setContext(config, name, client)
		return nil
	})
}

func edit(path string, change func(*v1.Config) error) error {
	unlock, err := lock(path)
	if err != nil {
		return fmt.Errorf("lock the kubeconfig: %w", err)
	}
	defer unlock()
	config, err := read(path)
	if err != nil {
		return err
	}
	if err := change(config); err != nil {
		return err
	}
	data, err := yaml.Marshal(config)
	if err == nil {
		err = sysutil.WritePrivateFile(path, data)
	}
	if err != nil {
		return fmt.Errorf("write the kubeconfig: %w", err)
	}
	return nil
}

func setContext(config *v1.Config, name string, client *rest.Config) {
	config.APIVersion, config.Kind = "v1", "Config"
	if config.CurrentContext == "" {
		config.CurrentContext = name
	}
	*entry(&config.Clusters, func(c v1.NamedCluster) bool { return c.Name == name }) = v1.NamedCluster{
		Name:    name,
		Cluster: v1.Cluster{Server: client.Host, CertificateAuthorityData: client.CAData, TLSServerName: client.ServerName},
	}
	*entry(&config.AuthInfos, func(u v1.NamedAuthInfo) bool { return u.Name == name }) = v1.NamedAuthInfo{
		Name: name,
		AuthInfo: v1.AuthInfo{
			ClientCertificateData: client.CertData, ClientKeyData: client.KeyData, Token: client.BearerToken,
			Impersonate: client.Impersonate.UserName, ImpersonateGroups: client.Impersonate.Groups,
		},
	}
	// An existing context keeps the namespace that the user chose.
	context := entry(&config.Contexts, func(c v1.NamedContext) bool { return c.Name == name })
	context.Name = name
	context.Context.Cluster, context.Context.AuthInfo = name, name
}

// entry returns the first element that matches, and appends one if none does.
func entry[T any](list *[]T, matches func(T) bool) *T {
	for i := range *list {
		if matches((*list)[i]) {
			return &(*list)[i]
		}
	}
	*list = append(*list, *new(T))
	return &(*list)[len(*list)-1]
}

// lock takes the lock that client-go, and so kubectl, takes to change a kubeconfig: it creates PATH.lock.
func lock(path string) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	path += ".lock"
	for start := time.Now(); time.Since(start) < lockTimeout; time.Sleep(10 * time.Millisecond) {
		file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600)
		if err == nil {
			_ = file.Close()
			return func() { _ = os.Remove(path) }, nil
		}
		if !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
	}
	return nil, fmt.Errorf("%s exists; delete it if no other program is changing the file", path)
}

// read returns an empty kubeconfig for a file that is missing or empty.
func read(path string) (*v1.Config, error) {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return &v1.Config{}, nil
	}
	if err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("the kubeconfig %s is not a regular file", path)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read the kubeconfig: %w", err)
	}
	config, err := decode(data)
	if err != nil {
		return nil, fmt.Errorf("%s is left as it is, because it is not a kubeconfig: %w", path, err)
	}
	return config, nil
}

// decode is strict where clientcmd.Load is not: that takes any YAML for a kubeconfig, and drops what it does not know.
func decode(data []byte) (*v1.Config, error) {
	config := &v1.Config{}
	if text := string(bytes.Trim(data, "\ufeff \t\r\n")); text == "" || text == "{}" {
		return config, nil
	}
	if err := checkOneDocument(data); err != nil {
		return nil, err
	}
	data, err := yaml.YAMLToJSONStrict(data)
	if err != nil {
		return nil, err
	}
	unknownFields, err := json.UnmarshalStrict(data, config)
	switch {
	case err != nil:
		return nil, err
	case len(unknownFields) > 0:
		return nil, unknownFields[0]
	case config.APIVersion != "" && config.APIVersion != "v1":
		return nil, fmt.Errorf("its apiVersion is %q, not v1", config.APIVersion)
	case config.Kind == "Config":
		return config, nil
	case config.Kind == "" && (config.CurrentContext != "" || len(config.Clusters) > 0 && config.Clusters[0].Cluster.Server != ""):
		return config, nil // kubectl needs no kind
	default:
		return nil, errors.New(`it lacks "kind: Config"`)
	}
}

func checkOneDocument(data []byte) error {
	decoder := yamlv3.NewDecoder(bytes.NewReader(data))
	for i := 0; ; i++ {
		var document yamlv3.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case i > 0 && document.Content[0].Tag != "!!null":
			return fmt.Errorf("another YAML document begins at line %d", document.Line)
		}
	}
}
