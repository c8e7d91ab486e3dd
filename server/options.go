package server

import (
	"cmp"
	"errors"
	"net"
	"path/filepath"
	"time"

	"go.uber.org/zap"
	authenticationv1 "k8s.io/api/authentication/v1"

	"github.com/mini-apiserver/mini-apiserver/controllers"
	"github.com/mini-apiserver/mini-apiserver/internal/cluster"
	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/registry"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// NoNodes as [Options.Nodes] removes all simulated nodes.
const NoNodes = controllers.NoNodes

// Options configure a [Server]. The zero value serves from memory on a free loopback port, without controllers.
type Options struct {
	// Listen is the host and port to bind. The default is "127.0.0.1:0".
	Listen string
	// DataDir is the folder of the data file, which is made if need be. Without it the data is in memory.
	DataDir string
	// Backend takes the place of DataDir. It is how the command passes etcd, which embedders then need not link.
	Backend storage.Backend
	// Load names files and folders of manifests to apply before the server is ready. If one is bad, none is kept.
	Load []string
	// Log is silent by default.
	Log *zap.Logger

	// KubernetesVersion is the release to stand for, from 1.30 to 1.37, such as "1.31". The default is the data's own,
	// or the newest. A newer one than the data's upgrades it, and an older one is refused.
	KubernetesVersion string
	// FeatureGates has the syntax of kube-apiserver's flag, such as "ImageVolume=true". The default is the data's own,
	// and "," clears those.
	FeatureGates string
	// RuntimeConfig turns APIs off or on, in the syntax of kube-apiserver's flag, such as "batch/v1=false".
	RuntimeConfig string

	// Controllers chooses the built-in controllers: names, "all", or "-NAME" to leave one out.
	Controllers []string
	// Nodes is the number of nodes that the controllers simulate. Stored ones beyond it are removed, with their pods.
	// Zero keeps those that the data has, and [NoNodes] removes all.
	Nodes int
	// DefaultNodes is the number for new data, if Nodes is zero.
	DefaultNodes int
	// Zones are given to those nodes in turn, as topology.kubernetes.io/zone.
	Zones []string
	// AssumeSecrets starts simulated pods whose Secrets are missing, as when their own containers would make them.
	AssumeSecrets bool
	// Elect runs the controllers on only one at a time of the servers that share a backend.
	Elect bool

	// TLS, if set, switches on HTTPS, users and RBAC. Without it the server speaks plain HTTP on loopback, and a caller
	// is an admin unless it impersonates somebody or, with RBAC on, shows a token.
	TLS *TLS
	// RBAC limits users to what their roles grant, and makes the default roles, on plain HTTP too.
	RBAC bool
	// IgnoreUnknownTokens, with RBAC on plain HTTP, takes a bearer token that is no service account's for a placeholder:
	// its sender is an admin, instead of getting a 401.
	IgnoreUnknownTokens bool
	// OwnerOnly, on plain HTTP, admits only this process's user and root, except to health and metrics. It needs Linux.
	OwnerOnly bool
	// Tokens are bearer tokens that never expire, each with its user.
	Tokens map[string]authenticationv1.UserInfo
	// ServiceAccountKey signs the tokens of service accounts: an RSA or ECDSA private key, as PEM.
	// By default a key is made on first need and kept with the data.
	ServiceAccountKey []byte
	// ServiceAccountIssuer is the issuer of those tokens. The default is "https://kubernetes.default.svc.cluster.local".
	ServiceAccountIssuer string
	// APIAudiences are those of which a token must name one to be accepted. The default is the issuer.
	APIAudiences []string

	// DisabledAdmission names admission plugins to leave out, as kube-apiserver's flag does.
	DisabledAdmission []string
	// ServiceAccountAdmission runs that plugin even if the serviceaccount controller, on which it relies, is not chosen.
	ServiceAccountAdmission bool
	// DisallowPrivileged refuses privileged containers, as kube-apiserver's --allow-privileged=false does.
	DisallowPrivileged bool
	// WebhookServices maps the Services that webhooks name, as "NAMESPACE/NAME" or "NAMESPACE/NAME:PORT",
	// to the HTTPS URLs that stand in for them.
	WebhookServices map[string]string
	// SkipSimulatedWebhooks passes over, with a Warning, an admission webhook whose Service is not mapped and has a
	// ready simulated pod. Without it such a webhook fails by its policy, which is what a test needs.
	SkipSimulatedWebhooks bool

	// ServiceClusterIPRange is where Services get their addresses. The default is "10.0.0.0/16".
	ServiceClusterIPRange string
	// ServiceNodePortRange is where Services get their node ports. The default is "30000-32767".
	ServiceNodePortRange string
	// EventTTL is how long an Event outlives its last write. The default is an hour.
	EventTTL time.Duration
	// EvictionHard says when pushed stats put a node under pressure, in the syntax of the kubelet's flag, such as
	// "memory.available<1Gi,pid.available<10%". It replaces all of the kubelet's defaults, which hold if it is empty.
	EvictionHard string
	// Legacy fills in selfLink and a Node's externalID, as the API of 2015 did. What is stored is the same.
	Legacy bool
	// TestControls offers admins resets, snapshots, faults and a record of requests, below /test. The data is in memory.
	TestControls bool

	// listener takes the place of Listen in tests that run in virtual time.
	listener net.Listener
}

// clusterConfig returns the part of the options that a cluster takes, without the backend.
func (o Options) clusterConfig() cluster.Config {
	return cluster.Config{
		Options: registry.Options{
			Profile: profile.Options{
				KubernetesVersion: o.KubernetesVersion, FeatureGates: o.FeatureGates, RuntimeConfig: o.RuntimeConfig,
				DisabledAdmission: o.DisabledAdmission,
			},
			Log:                   cmp.Or(o.Log, zap.NewNop()),
			ServiceClusterIPRange: o.ServiceClusterIPRange,
			ServiceNodePortRange:  o.ServiceNodePortRange,
			EventTTL:              o.EventTTL,
			EvictionHard:          o.EvictionHard,
			DisallowPrivileged:    o.DisallowPrivileged,
			Legacy:                o.Legacy,
			WebhookServices:       o.WebhookServices,
			SkipSimulatedWebhooks: o.SkipSimulatedWebhooks && !o.TestControls,
			RBAC:                  o.RBAC || o.TLS != nil && !o.TLS.AlwaysAllow,
			Tokens:                o.Tokens,
			ServiceAccountKey:     o.ServiceAccountKey,
			ServiceAccountIssuer:  o.ServiceAccountIssuer,
			APIAudiences:          o.APIAudiences,
		},
		Load: o.Load,
		Controllers: controllers.Options{
			Names:         o.Controllers,
			Nodes:         o.Nodes,
			DefaultNodes:  o.DefaultNodes,
			Zones:         o.Zones,
			AssumeSecrets: o.AssumeSecrets,
			Elect:         o.Elect,
		},
		IgnoreUnknownTokens:     o.IgnoreUnknownTokens,
		ServiceAccountAdmission: o.ServiceAccountAdmission,
	}
}

// openBackend returns nil for memory.
func (o Options) openBackend() (storage.Backend, error) {
	switch {
	case o.TestControls && (o.Backend != nil || o.DataDir != ""):
		return nil, errors.New("test controls can wipe all data, so they keep it in memory and take no backend")
	case o.DataDir == "":
		return o.Backend, nil
	case o.Backend != nil:
		return nil, errors.New("the options DataDir and Backend exclude each other")
	default:
		return storage.OpenBolt(filepath.Join(o.DataDir, storage.FileName))
	}
}
