package main

import (
	"cmp"
	"context"
	"crypto"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"go.uber.org/zap"
	"k8s.io/client-go/util/keyutil"

	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/registry"
	"github.com/mini-apiserver/mini-apiserver/server"
	"github.com/mini-apiserver/mini-apiserver/storage"
	"github.com/mini-apiserver/mini-apiserver/storage/etcd"
)

const controllersVariable = "MINI_APISERVER_CONTROLLERS"

// apiserverFlags are the flags of kube-apiserver that the stand-in honours. envtest_flags.go has the others.
type apiserverFlags struct {
	options     server.Options
	credentials credentialFlags
	etcd        etcdFlags

	host, port, certDir, signingKeyFile string
	modes, enabledPlugins               []string
	issuers, publicKeyFiles             []string
	serviceRanges                       []string
	allowPrivileged                     bool
	verbosity                           int
}

func apiserverStandIn() *cobra.Command {
	var f apiserverFlags
	chosen, err := readProfileFile(os.Args[0])
	f.options.KubernetesVersion, f.options.FeatureGates = chosen.KubernetesVersion, chosen.FeatureGates
	f.options.RuntimeConfig = chosen.RuntimeConfig
	p, profileErr := profile.New(chosen)
	command := standIn(apiserverName, "Kubernetes "+p.Version().GitVersion, f.serve)
	command.PreRunE = func(*cobra.Command, []string) error {
		return reportToSuite(apiserverName, errors.Join(err, profileErr))
	}
	f.addTo(command)
	return command
}

func (f *apiserverFlags) addTo(command *cobra.Command) {
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.host, "bind-address", "127.0.0.1", "`ADDRESS` to listen on")
	flags.StringVar(&f.port, "secure-port", "6443", "`PORT` to listen on")
	flags.StringVar(&f.certDir, "cert-dir", "", "`FOLDER` of apiserver.crt and apiserver.key")
	f.credentials.addTo(flags)
	flags.StringSliceVar(&f.modes, "authorization-mode", []string{"AlwaysAllow"},
		"`MODES` of authorization: RBAC or AlwaysAllow")
	flags.StringSliceVar(&f.options.DisabledAdmission, "disable-admission-plugins", nil,
		"`NAMES` of admission plugins to leave out")
	flags.StringSliceVar(&f.enabledPlugins, "enable-admission-plugins", nil,
		"`NAMES` of admission plugins that are needed; all that exist are on by default")
	flags.StringArrayVar(&f.issuers, "service-account-issuer", nil, "`ISSUER` of service account tokens")
	flags.StringVar(&f.signingKeyFile, "service-account-signing-key-file", "",
		"`FILE` of the key that signs and verifies those tokens")
	flags.StringArrayVar(&f.publicKeyFiles, "service-account-key-file", nil, "`FILE` of that key's public half")
	flags.StringSliceVar(&f.options.APIAudiences, "api-audiences", nil,
		"`AUDIENCES` of which a token must name one (default: the issuer)")
	flags.StringSliceVar(&f.serviceRanges, "service-cluster-ip-range", []string{"10.0.0.0/24"},
		"`CIDR` from which Services get addresses")
	addSharedFlags(flags, &f.options)
	addAPIFlags(flags, &f.options) // a suite's values come after those of the folder
	flags.BoolVar(&f.allowPrivileged, "allow-privileged", false, "allow privileged containers")
	f.etcd.addTo(command)
	flags.IntVarP(&f.verbosity, "v", "v", 0, "from `LEVEL` 3 on, log each request")
	addDefaultOnlyFlags(flags)
	addHarmlessFlags(flags)
}

func (f *apiserverFlags) serve(ctx context.Context, flags *pflag.FlagSet) error {
	if err := f.validate(flags, os.Args[1:]); err != nil {
		return err
	}
	options, err := f.serverOptions()
	if err != nil {
		return err
	}
	options.Backend, err = f.openBackend(options.Log)
	if err != nil {
		return err
	}
	s, err := server.Start(ctx, options)
	if err != nil {
		return err
	}
	options.Log.Info("mini-apiserver is standing in for kube-apiserver", zap.String("url", s.URL()))
	<-ctx.Done()
	return s.Close()
}

// validate refuses what would change a real server's answers and not ours: a test could pass here and fail there.
func (f *apiserverFlags) validate(flags *pflag.FlagSet, args []string) error {
	unsupported := unsupportedFlags(flags, args)
	supportOnly := func(flag string, values []string, supported ...string) {
		for _, value := range values {
			if !slices.Contains(supported, value) {
				unsupported = append(unsupported, "--"+flag+"="+value)
			}
		}
	}
	supportOnly("authorization-mode", f.modes, "RBAC", "AlwaysAllow")
	supportOnly("enable-admission-plugins", f.enabledPlugins, registry.AdmissionPlugins()...)
	supportOnly("service-account-issuer", f.issuers, first(f.issuers))
	supportOnly("service-cluster-ip-range", f.serviceRanges, first(f.serviceRanges))
	if len(unsupported) > 0 {
		return errUnsupported(unsupported)
	}
	for _, plugin := range f.enabledPlugins {
		if slices.Contains(f.options.DisabledAdmission, plugin) {
			return fmt.Errorf("%s is in both --enable-admission-plugins and --disable-admission-plugins", plugin)
		}
	}
	return nil
}

func (f *apiserverFlags) serverOptions() (options server.Options, err error) {
	options = f.options
	options.FeatureGates = cmp.Or(options.FeatureGates, profile.NoGates) // kube-apiserver remembers none
	options.Listen = net.JoinHostPort(f.host, f.port)
	options.Controllers = strings.FieldsFunc(os.Getenv(controllersVariable), func(r rune) bool { return r == ',' || r == ' ' })
	options.DefaultNodes = 1               // as for serve, if the controller that simulates it is chosen
	options.ServiceAccountAdmission = true // unless it is disabled, as envtest does by default
	options.DisallowPrivileged = !f.allowPrivileged
	options.ServiceClusterIPRange = first(f.serviceRanges)
	options.ServiceAccountIssuer = first(f.issuers)
	options.ServiceAccountKey, err = f.readSigningKey()
	if err != nil {
		return options, err
	}
	if err := f.credentials.applyTo(&options); err != nil {
		return options, err
	}
	options.TLS.AlwaysAllow = slices.Contains(f.modes, "AlwaysAllow")
	if options.TLS.CertFile == "" && f.certDir != "" {
		options.TLS.CertFile = filepath.Join(f.certDir, "apiserver.crt")
		options.TLS.KeyFile = filepath.Join(f.certDir, "apiserver.key")
	}
	log := logFlags{level: "info", format: "console"}
	if f.verbosity >= 3 {
		log.level = "debug"
	}
	options.Log, err = log.logger()
	return options, err
}

// readSigningKey refuses any other key in --service-account-key-file, since tokens are verified with this one alone.
func (f *apiserverFlags) readSigningKey() ([]byte, error) {
	if f.signingKeyFile == "" {
		return nil, nil
	}
	signingKey, err := os.ReadFile(f.signingKeyFile)
	if err != nil {
		return nil, fmt.Errorf("read the service account key: %w", err)
	}
	private, err := keyutil.ParsePrivateKeyPEM(signingKey)
	if err != nil {
		return nil, fmt.Errorf("read the service account key %s: %w", f.signingKeyFile, err)
	}
	isOther := func(key any) bool {
		signer, ok := private.(crypto.Signer)
		return !ok || !key.(interface{ Equal(crypto.PublicKey) bool }).Equal(signer.Public())
	}
	for _, file := range f.publicKeyFiles {
		keys, err := keyutil.PublicKeysFromFile(file)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(keys, isOther) {
			return nil, errUnsupported([]string{"--service-account-key-file=" + file + ", which has a key other than the signing key"})
		}
	}
	return signingKey, nil
}

// openBackend keeps the data with the etcd that is named, so that it outlives this process. With none it returns nil.
func (f *apiserverFlags) openBackend(log *zap.Logger) (storage.Backend, error) {
	if len(f.etcd.Servers) == 0 {
		return nil, nil
	}
	dataDir, err := standInDataDir(f.etcd.Servers[0])
	if err != nil {
		return nil, err
	}
	if dataDir == "" {
		f.etcd.Log = log
		return etcd.New(f.etcd.Options)
	}
	// Each prefix has its own data. envtest runs etcd without fsync too.
	return storage.OpenBoltNoSync(filepath.Join(dataDir, url.QueryEscape(strings.Trim(f.etcd.Prefix, "/"))+".db"))
}

func first(values []string) string {
	if len(values) == 0 {
		return ""
	}
	return values[0]
}
