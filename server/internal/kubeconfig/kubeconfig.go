// Package kubeconfig writes the files by which other processes find a server.
package kubeconfig

import (
	"errors"
	"fmt"
	"io/fs"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/mini-apiserver/mini-apiserver/internal/sysutil"
)

// Name is that of the context, the cluster and the user that [Add] writes.
const Name = "mini-apiserver"

// Add puts a client's host and certificates into a kubeconfig file, and keeps whatever else that holds.
func Add(path string, client *rest.Config) error {
	config, err := clientcmd.LoadFromFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		config = clientcmdapi.NewConfig()
	} else if err != nil {
		return fmt.Errorf("%s is left as it is, because it cannot be read as a kubeconfig: %w", path, err)
	}
	config.Clusters[Name] = &clientcmdapi.Cluster{Server: client.Host, CertificateAuthorityData: client.CAData, TLSServerName: client.ServerName}
	config.AuthInfos[Name] = &clientcmdapi.AuthInfo{ClientCertificateData: client.CertData, ClientKeyData: client.KeyData}
	if config.Contexts[Name] == nil { // an existing one may have a namespace that the user chose
		config.Contexts[Name] = clientcmdapi.NewContext()
	}
	config.Contexts[Name].Cluster, config.Contexts[Name].AuthInfo = Name, Name
	if config.CurrentContext == "" {
		config.CurrentContext = Name
	}
	data, err := clientcmd.Write(*config)
	if err == nil {
		err = sysutil.WritePrivateFile(path, data)
	}
	if err != nil {
		return fmt.Errorf("write the kubeconfig: %w", err)
	}
	return nil
}
