package server

import (
	"errors"
	"fmt"
	"io/fs"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/mini-apiserver/mini-apiserver/internal/privatefile"
)

// KubeconfigContext names the context, the cluster and the user that [Server.WriteKubeconfig] writes.
const KubeconfigContext = "mini-apiserver"

// Config returns a new client configuration for an admin, with no client-side rate limit.
func (s *Server) Config() *rest.Config {
	return &rest.Config{Host: s.url, TLSClientConfig: *s.identity.admin.DeepCopy(), QPS: -1}
}

// WriteKubeconfig adds an admin's context to a kubeconfig file, which only its owner can then read.
// It keeps whatever else the file holds, and makes the context current if none is.
func (s *Server) WriteKubeconfig(path string) error {
	config, err := clientcmd.LoadFromFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		config = clientcmdapi.NewConfig()
	} else if err != nil {
		return fmt.Errorf("%s is left as it is, because it cannot be read as a kubeconfig: %w", path, err)
	}
	const name = KubeconfigContext
	admin := s.identity.admin
	config.Clusters[name] = &clientcmdapi.Cluster{Server: s.url, CertificateAuthorityData: admin.CAData, TLSServerName: admin.ServerName}
	config.AuthInfos[name] = &clientcmdapi.AuthInfo{ClientCertificateData: admin.CertData, ClientKeyData: admin.KeyData}
	if config.Contexts[name] == nil { // an existing one may have a namespace that the user chose
		config.Contexts[name] = clientcmdapi.NewContext()
	}
	config.Contexts[name].Cluster, config.Contexts[name].AuthInfo = name, name
	if config.CurrentContext == "" {
		config.CurrentContext = name
	}
	data, err := clientcmd.Write(*config)
	if err == nil {
		err = privatefile.Write(path, data)
	}
	if err != nil {
		return fmt.Errorf("write the kubeconfig: %w", err)
	}
	return nil
}
