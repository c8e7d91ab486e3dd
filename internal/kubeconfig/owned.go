package kubeconfig

import (
	"fmt"
	"reflect"
	"slices"

	"k8s.io/client-go/rest"
	v1 "k8s.io/client-go/tools/clientcmd/api/v1"
	certutil "k8s.io/client-go/util/cert"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/internal/certs"
)

// Context is a context whose name the user chose. Such a name may be a real cluster's, and is then left alone.
type Context struct {
	Path, Name string
	// Namespace, if set, replaces the context's.
	Namespace string
	// FormerURL is where the same server last was. Whatever answers there now has no claim to the context.
	FormerURL string
}

// Check returns why [Context.Use] would refuse. It changes nothing.
func (c Context) Check() error {
	config, err := read(c.Path)
	if err != nil {
		return err
	}
	return c.check(config, "")
}

// Use is [Add], and makes the context the current one.
func (c Context) Use(client *rest.Config) error {
	return edit(c.Path, func(config *v1.Config) error {
		if err := c.check(config, client.Host); err != nil {
			return err
		}
		setContext(config, c.Name, client)
		config.CurrentContext = c.Name
		if c.Namespace != "" {
			contextNamed(config, c.Name).Context.Namespace = c.Namespace
		}
		return nil
	})
}

// Remove takes out what was written, unless the name has passed to another cluster.
func (c Context) Remove() error {
	config, err := read(c.Path)
	if err != nil || userNamed(config, c.Name) == nil || c.check(config, "") != nil {
		return err
	}
	return edit(c.Path, func(config *v1.Config) error {
		config.Clusters = slices.DeleteFunc(config.Clusters, func(e v1.NamedCluster) bool { return e.Name == c.Name })
		config.AuthInfos = slices.DeleteFunc(config.AuthInfos, func(e v1.NamedAuthInfo) bool { return e.Name == c.Name })
		config.Contexts = slices.DeleteFunc(config.Contexts, func(e v1.NamedContext) bool { return e.Name == c.Name })
		if config.CurrentContext == c.Name {
			config.CurrentContext = ""
		}
		return nil
	})
}

func (c Context) check(config *v1.Config, ownURL string) error {
	if err := checkOwned(config, c.Path, c.Name); err != nil {
		return err
	}
	return checkUnused(config, c.Path, c.Name, ownURL, c.FormerURL)
}

// checkOwned goes by the user: ours has a certificate from one of our authorities, or for plain HTTP nothing.
func checkOwned(config *v1.Config, path, name string) error {
	context, user := contextNamed(config, name), userNamed(config, name)
	owned := !slices.ContainsFunc(config.Clusters, func(c v1.NamedCluster) bool { return c.Name == name })
	if user != nil {
		chain, err := certutil.ParseCertsPEM(user.AuthInfo.ClientCertificateData)
		owned = reflect.ValueOf(user.AuthInfo).IsZero() || err == nil && chain[0].Issuer.CommonName == certs.AuthorityName
	}
	if !owned || context != nil && context.Context.Cluster != name {
		return fmt.Errorf("in %s, the name %q belongs to another cluster; choose another name", path, name)
	}
	return nil
}

func contextNamed(config *v1.Config, name string) *v1.NamedContext {
	return apiutil.Find(config.Contexts, func(c v1.NamedContext) bool { return c.Name == name })
}

func userNamed(config *v1.Config, name string) *v1.NamedAuthInfo {
	return apiutil.Find(config.AuthInfos, func(u v1.NamedAuthInfo) bool { return u.Name == name })
}
