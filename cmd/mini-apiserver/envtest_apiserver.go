package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/mini-apiserver/mini-apiserver/registry"
	"github.com/mini-apiserver/mini-apiserver/server"
)

const controllersVariable = "MINI_APISERVER_CONTROLLERS"

// apiserverFlags are those flags of kube-apiserver that we know.
type apiserverFlags struct {
	options     server.Options
	credentials credentialFlags

	host, port, certDir, signingKeyFile string
	modes, enabledPlugins               []string
	issuers, publicKeyFiles             []string
	serviceRanges                       []string
	allowPrivileged                     bool
	verbosity                           int
}

func apiserverStandIn() *cobra.Command {
	var f apiserverFlags
	command := standIn(apiserverName, f.serve)
	flags := command.Flags()
	flags.StringVar(&f.host, "bind-address", "127.0.0.1", "`ADDRESS` to listen on")
	flags.StringVar(&f.port, "secure-port", "6443", "`PORT` to listen on")
	flags.StringVar(&f.certDir, "cert-dir", "", "`FOLDER` of apiserver.crt and apiserver.key")
	f.credentials.addTo(flags)
	flags.StringSliceVar(&f.modes, "authorization-mode", []string{"AlwaysAllow"}, "`MODES` of authorization: RBAC or AlwaysAllow")
	flags.StringSliceVar(&f.options.DisabledAdmission, "disable-admission-plugins", nil, "`NAMES` of admission plugins to leave out")
	flags.StringSliceVar(&f.enabledPlugins, "enable-admission-plugins", nil, "`NAMES` of admission plugins that are needed; all that exist are on by default")
	flags.StringArrayVar(&f.issuers, "service-account-issuer", nil, "`ISSUER` of service accounts' tokens")
	flags.StringVar(&f.signingKeyFile, "service-account-signing-key-file", "", "`FILE` of the key that signs and checks those tokens")
	flags.StringArrayVar(&f.publicKeyFiles, "service-account-key-file", nil, "`FILE` of that key's public half, which is not needed")
	flags.StringSliceVar(&f.options.APIAudiences, "api-audiences", nil, "`AUDIENCES` of which a token must name one (default: the issuer)")
	flags.StringSliceVar(&f.serviceRanges, "service-cluster-ip-range", []string{"10.0.0.0/24"}, "`CIDR` from which Services get addresses")
	addSharedFlags(flags, &f.options)
	flags.BoolVar(&f.allowPrivileged, "allow-privileged", true, "privileged containers are always allowed")
	flags.StringSlice("etcd-servers", nil, "`URLS` that are not needed: the data is in memory")
	flags.IntVarP(&f.verbosity, "v", "v", 0, "from `LEVEL` 3 on, log each request")
	return command
}

func (f *apiserverFlags) serve(ctx context.Context, unknownFlags []string) error {
	options, err := f.serverOptions()
	if err != nil {
		return err
	}
	if ignored := append(unknownFlags, f.ignoredValues()...); len(ignored) > 0 {
		options.Log.Warn("mini-apiserver does not honour these flags of kube-apiserver", zap.Strings("flags", ignored))
	}
	s, err := server.Start(ctx, options)
	if err != nil {
		return err
	}
	options.Log.Info("mini-apiserver is standing in for kube-apiserver", zap.String("url", s.URL()))
	<-ctx.Done()
	return s.Close()
}

func (f *apiserverFlags) serverOptions() (options server.Options, err error) {
	options = f.options
	options.Listen = net.JoinHostPort(f.host, f.port)
	options.Controllers = strings.FieldsFunc(os.Getenv(controllersVariable), func(r rune) bool { return r == ',' || r == ' ' })
	options.DefaultNodes = 1               // as for serve, if the controller that simulates it is chosen
	options.ServiceAccountAdmission = true // unless it is disabled, as envtest does by default
	options.ServiceClusterIPRange, options.ServiceAccountIssuer = first(f.serviceRanges), first(f.issuers)
	if f.signingKeyFile != "" {
		if options.ServiceAccountKey, err = os.ReadFile(f.signingKeyFile); err != nil {
			return options, fmt.Errorf("read the service account key: %w", err)
		}
	}
	if err := f.credentials.applyTo(&options); err != nil {
		return options, err
	}
	options.TLS.AlwaysAllow = slices.Contains(f.modes, "AlwaysAllow")
	if options.TLS.CertFile == "" && f.certDir != "" {
		options.TLS.CertFile, options.TLS.KeyFile = filepath.Join(f.certDir, "apiserver.crt"), filepath.Join(f.certDir, "apiserver.key")
	}
	log := logFlags{level: "info", format: "console"}
	if f.verbosity >= 3 {
		log.level = "debug"
	}
	options.Log, err = log.logger()
	return options, err
}

// ignoredValues returns what the known flags ask for and do not get.
func (f *apiserverFlags) ignoredValues() (ignored []string) {
	allBut := func(flag string, values []string, honoured ...string) {
		for _, value := range values {
			if !slices.Contains(honoured, value) {
				ignored = append(ignored, "--"+flag+"="+value)
			}
		}
	}
	allBut("authorization-mode", f.modes, "RBAC", "AlwaysAllow")
	allBut("enable-admission-plugins", f.enabledPlugins, registry.AdmissionPlugins()...)
	allBut("service-account-issuer", f.issuers, first(f.issuers))
	allBut("service-account-key-file", f.publicKeyFiles, first(f.publicKeyFiles))
	allBut("service-cluster-ip-range", f.serviceRanges, first(f.serviceRanges))
	if !f.allowPrivileged {
		ignored = append(ignored, "--allow-privileged=false")
	}
	return ignored
}

func first(values []string) string {
	if len(values) == 0 {
		return ""
	}
	return values[0]
}
