package server

import (
	"k8s.io/client-go/rest"

	"github.com/mini-apiserver/mini-apiserver/internal/kubeconfig"
)

// KubeconfigContext names the context, the cluster and the user that [Server.WriteKubeconfig] writes.
const KubeconfigContext = kubeconfig.DefaultName

// Config returns a new client configuration for an admin, with no client-side rate limit.
func (s *Server) Config() *rest.Config {
	return &rest.Config{Host: s.url, TLSClientConfig: *s.identity.admin.DeepCopy(), QPS: -1}
}

// WriteKubeconfig adds an admin's context to a kubeconfig file, which only its owner can then read.
// It keeps whatever else the file holds, and makes the context current if none is. It refuses a file that is not
// a kubeconfig, and a context whose server is still running.
func (s *Server) WriteKubeconfig(path string) error {
	return kubeconfig.Add(path, KubeconfigContext, s.Config())
}
