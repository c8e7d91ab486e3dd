package main

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/spf13/pflag"

	"github.com/mini-apiserver/mini-apiserver/server"
)

// credentialFlags are the flags for certificates and tokens. They have the same names as in kube-apiserver.
type credentialFlags struct {
	tls       server.TLS
	tokenFile string
	anonymous bool
}

func (c *credentialFlags) addTo(flags *pflag.FlagSet) {
	flags.StringVar(&c.tls.CertFile, "tls-cert-file", "",
		"`FILE` of a serving certificate to use instead of the server's own")
	flags.StringVar(&c.tls.KeyFile, "tls-private-key-file", "", "`FILE` of that certificate's key")
	flags.StringVar(&c.tls.ClientCAFile, "client-ca-file", "",
		"`FILE` of further authorities whose client certificates are accepted")
	flags.StringVar(&c.tokenFile, "token-auth-file", "", "CSV `FILE` of bearer tokens: token,user,uid,\"group1,group2\"")
	flags.BoolVar(&c.anonymous, "anonymous-auth", true,
		"let RBAC authorize callers without credentials; if false, they get 401 except for health and the version")
}

func (c *credentialFlags) applyTo(options *server.Options) (err error) {
	c.tls.RefuseAnonymous = !c.anonymous
	options.TLS = &c.tls
	if c.tokenFile != "" {
		if options.Tokens, err = readTokenFile(c.tokenFile); err != nil {
			return fmt.Errorf("read the token file %s: %w", c.tokenFile, err)
		}
	}
	return nil
}

// tlsFlags are --tls and the flags of serve that need it.
type tlsFlags struct {
	credentialFlags
	enabled bool
	changed func(flag string) bool
}

func (t *tlsFlags) addTo(flags *pflag.FlagSet) {
	t.changed = flags.Changed
	flags.BoolVar(&t.enabled, "tls", false, "serve HTTPS, with users and RBAC, and write an admin's kubeconfig")
	flags.StringSliceVar(&t.tls.Hosts, "tls-san", nil, "further `NAMES` and addresses for the server's own certificate")
	t.credentialFlags.addTo(flags)
}

// applyTo also returns the folder in which the credentials are kept, or "" if they are not.
func (t *tlsFlags) applyTo(options *server.Options, data *dataFlags) (folder string, err error) {
	if !t.enabled {
		// Ignoring one would leave open a server that its owner believes to be locked.
		dependent := []string{"tls-san", "tls-cert-file", "tls-private-key-file", "client-ca-file", "token-auth-file", "anonymous-auth"}
		if i := slices.IndexFunc(dependent, t.changed); i >= 0 {
			return "", fmt.Errorf("--%s needs --tls", dependent[i])
		}
		return "", nil
	}
	if !data.inMemory {
		file, err := data.file()
		if err != nil {
			return "", err
		}
		folder = filepath.Dir(file)
		t.tls.Dir = filepath.Join(folder, "tls")
	}
	return folder, t.credentialFlags.applyTo(options)
}
