package registry

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"time"

	"go.uber.org/zap"
	authenticationv1 "k8s.io/api/authentication/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/admission"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kinds/authentication"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kinds/nodestats"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/webhook"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// Options configure a [Registry]. The zero value works.
type Options struct {
	// Profile says which Kubernetes to stand for. The data remembers its release and gates: see [profile.Resume].
	Profile profile.Options
	// Seed, unless it is zero, makes generated names, uids, addresses and ports repeatable.
	Seed uint64
	// Backend holds the data. The default is memory.
	Backend storage.Backend
	// Replicas is set if other servers share the backend.
	Replicas storage.Replicas
	// Log is silent by default.
	Log *zap.Logger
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
	// DisallowPrivileged refuses privileged containers, as kube-apiserver's --allow-privileged=false does.
	DisallowPrivileged bool
	// NoFieldTracking saves a fifth of a write's cost in a throw-away cluster whose managed fields nobody reads.
	NoFieldTracking bool
	// WebhookServices maps the Services that webhooks name, as "NAMESPACE/NAME" or "NAMESPACE/NAME:PORT",
	// to the HTTPS URLs that stand in for them. No other Service can be reached.
	WebhookServices map[string]string
	// WebhookHandlers maps Services, as "NAMESPACE/NAME", to handlers that answer their webhooks in this process,
	// without TLS. It comes before WebhookServices.
	WebhookHandlers map[string]http.Handler
	// SkipSimulatedWebhooks passes over, with a Warning, an admission webhook whose Service is not mapped and has a
	// ready simulated pod. Without it such a webhook fails by its policy, which is what a test needs.
	SkipSimulatedWebhooks bool

	// RBAC limits users to what their roles grant, and makes the default roles. Without it, all may do anything.
	RBAC bool
	// ClientCA, if set, returns the authorities of client certificates as PEM, to be published for extension servers.
	ClientCA func() ([]byte, error)
	// Tokens are bearer tokens that never expire, each with its user.
	Tokens map[string]authenticationv1.UserInfo
	// ServiceAccountKey signs the tokens of service accounts: an RSA or ECDSA private key, as PEM.
	// By default a key is made on first need and kept in the backend.
	ServiceAccountKey []byte
	// ServiceAccountIssuer is the issuer of those tokens. The default is "https://kubernetes.default.svc.cluster.local".
	ServiceAccountIssuer string
	// APIAudiences are those of which a token must name one to be accepted here. The default is the issuer.
	APIAudiences []string
}

// AdmissionPlugins returns the names of the admission plugins, in the order in which they run.
func AdmissionPlugins() []string {
	var names []string
	for _, plugin := range admission.Chain() {
		names = append(names, plugin.Name)
	}
	return names
}

func (o Options) plugins() []kind.Plugin {
	return slices.DeleteFunc(admission.Chain(), func(plugin kind.Plugin) bool {
		return slices.Contains(o.Profile.DisabledAdmission, plugin.Name)
	})
}

func (o Options) settings() (kind.Settings, error) {
	settings := kind.Settings{Log: cmp.Or(o.Log, zap.NewNop()), EventTTL: cmp.Or(o.EventTTL, time.Hour)}
	if settings.EventTTL < 0 {
		return settings, fmt.Errorf("the event TTL %v is negative", o.EventTTL)
	}

	addresses, err := netip.ParsePrefix(cmp.Or(o.ServiceClusterIPRange, "10.0.0.0/16"))
	if err != nil || addresses.Addr().BitLen()-addresses.Bits() < 2 {
		return settings, fmt.Errorf("the service cluster IP range %q is not one CIDR of at least 4 addresses, such as 10.0.0.0/16",
			o.ServiceClusterIPRange)
	}
	settings.ServiceRange = addresses.Masked()

	ports, err := utilnet.ParsePortRange(cmp.Or(o.ServiceNodePortRange, "30000-32767"))
	if err != nil || ports.Base < 1 {
		return settings, fmt.Errorf("the service node port range %q is not a range of ports, such as 30000-32767", o.ServiceNodePortRange)
	}
	settings.NodePorts = *ports

	settings.WebhookServices, settings.WebhookHandlers = maps.Clone(o.WebhookServices), maps.Clone(o.WebhookHandlers)
	if err := errors.Join(webhook.CheckServices(settings.WebhookServices), webhook.CheckHandlers(settings.WebhookHandlers)); err != nil {
		return settings, err
	}

	settings.DisallowPrivileged = o.DisallowPrivileged
	settings.NoFieldTracking = o.NoFieldTracking
	settings.SkipSimulatedWebhooks = o.SkipSimulatedWebhooks
	settings.RBAC = o.RBAC
	if settings.Credentials, err = o.credentials(); err != nil {
		return settings, err
	}

	settings.EvictionHard, err = nodestats.ParseThresholds(cmp.Or(o.EvictionHard, nodestats.DefaultThresholds))
	return settings, err
}

func (o Options) credentials() (credentials kind.Credentials, err error) {
	credentials = kind.Credentials{
		ClientCA: o.ClientCA, Tokens: maps.Clone(o.Tokens), Audiences: slices.Clone(o.APIAudiences),
		Issuer: cmp.Or(o.ServiceAccountIssuer, "https://kubernetes.default.svc.cluster.local"),
	}
	if len(credentials.Audiences) == 0 {
		credentials.Audiences = []string{credentials.Issuer}
	}
	if o.ServiceAccountKey != nil {
		credentials.SigningKey, err = authentication.ParseSigningKey(o.ServiceAccountKey)
	}
	return credentials, err
}
