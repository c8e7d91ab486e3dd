package main

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	authenticationv1 "k8s.io/api/authentication/v1"

	"github.com/mini-apiserver/mini-apiserver/server"
)

// credentialFlags have the names of kube-apiserver's.
type credentialFlags struct {
	tls       server.TLS
	tokenFile string
	anonymous bool
}

func (c *credentialFlags) addTo(flags *pflag.FlagSet) {
	flags.StringVar(&c.tls.CertFile, "tls-cert-file", "", "`FILE` of a serving certificate to use instead of the server's own")
	flags.StringVar(&c.tls.KeyFile, "tls-private-key-file", "", "`FILE` of that certificate's key")
	flags.StringVar(&c.tls.ClientCAFile, "client-ca-file", "", "`FILE` of further authorities whose client certificates are accepted")
	flags.StringVar(&c.tokenFile, "token-auth-file", "", "CSV `FILE` of bearer tokens: token,user,uid,\"group1,group2\"")
	flags.BoolVar(&c.anonymous, "anonymous-auth", true, "let RBAC judge callers without credentials; if false, they get 401 except for health and the version")
}

func (c *credentialFlags) applyTo(options *server.Options) (err error) {
	c.tls.RefuseAnonymous = !c.anonymous
	options.TLS = &c.tls
	if c.tokenFile != "" {
		if options.Tokens, err = readTokens(c.tokenFile); err != nil {
			return fmt.Errorf("read the token file %s: %w", c.tokenFile, err)
		}
	}
	return nil
}

// readTokens names a faulty line only by its number, since it holds a secret.
func readTokens(path string) (map[string]authenticationv1.UserInfo, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	tokens := map[string]authenticationv1.UserInfo{}
	reader := csv.NewReader(bytes.NewReader(data))
	reader.FieldsPerRecord = -1
	for {
		fields, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return tokens, nil
		} else if err != nil {
			return nil, err
		}
		if line, _ := reader.FieldPos(0); len(fields) < 3 || fields[0] == "" || fields[1] == "" {
			return nil, fmt.Errorf("line %d needs a token, a user name and a UID", line)
		}
		user := authenticationv1.UserInfo{Username: fields[1], UID: fields[2]}
		if len(fields) > 3 && fields[3] != "" {
			user.Groups = strings.Split(fields[3], ",")
		}
		tokens[fields[0]] = user
	}
}

// tlsFlags are those of serve.
type tlsFlags struct {
	credentialFlags
	on    bool
	given func(flag string) bool
}

func (t *tlsFlags) addTo(flags *pflag.FlagSet) {
	t.given = flags.Changed
	flags.BoolVar(&t.on, "tls", false, "serve HTTPS, with users and RBAC, and write an admin's kubeconfig")
	flags.StringSliceVar(&t.tls.Hosts, "tls-san", nil, "further `NAMES` and addresses for the server's own certificate")
	t.credentialFlags.addTo(flags)
}

// applyTo also returns the folder in which the credentials are kept, or "" if they are not.
func (t *tlsFlags) applyTo(options *server.Options, data *dataFlags) (folder string, err error) {
	if !t.on {
		// Ignoring one would leave open a server that its owner believes to be locked.
		dependent := []string{"tls-san", "tls-cert-file", "tls-private-key-file", "client-ca-file", "token-auth-file", "anonymous-auth"}
		if i := slices.IndexFunc(dependent, t.given); i >= 0 {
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
