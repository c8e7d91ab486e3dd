package kind

import (
	"context"
	"errors"
	"net/http"
	"net/netip"
	"time"

	"go.uber.org/zap"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// Cluster is one server, as the hooks of kinds and plugins see it.
type Cluster interface {
	Settings() *Settings
	// Store has caught up with every write acknowledged before the attempt began. See [Get] and [List].
	Store() *storage.Store
	// Kind returns what is served at a resource, or nil.
	Kind(schema.GroupVersionResource) *Kind
	// KindFor is Kind, by the apiVersion and kind of the objects.
	KindFor(schema.GroupVersionKind) *Kind
	// Convert returns an object of one kind as another that is stored in the same resource.
	Convert(ctx context.Context, object Object, from, to *Kind) (Object, error)
	// Equivalent returns the kind at a resource if it shows the same objects as another, or nil.
	Equivalent(to *Kind, resource schema.GroupVersionResource) *Kind
	// Authorize returns a 403 unless an access is allowed.
	Authorize(Access) error
	// State returns this server's value for a key, making it on first use. It is for caches.
	State(key any, create func() any) any

	// Create sends a new object down the write path.
	Create(ctx context.Context, target Target, object Object) error
	// Update lets edit change w.Object, a copy of the current object, and stage other keys, and sends the
	// result down the write path. edit may run more than once. See also [ErrUnchanged].
	Update(ctx context.Context, target Target, edit Hook) (Object, error)
	// Amend is Update for what the server alone decides, such as a binding: no field manager,
	// admission, strategy or validation sees the change.
	Amend(ctx context.Context, target Target, edit Hook) (Object, error)
	// Delete sends a delete down the write path.
	Delete(ctx context.Context, target Target, options metav1.DeleteOptions) error
}

// ErrUnchanged is how an edit says that it left the object alone: only what it staged is committed.
var ErrUnchanged = errors.New("the object is unchanged")

// Target names the object of one of a [Cluster]'s writes.
type Target struct {
	Resource                     schema.GroupVersionResource
	Subresource, Namespace, Name string
	DryRun                       bool
	// User is whom admission sees. The default is the server's own.
	User authenticationv1.UserInfo
	// Manager is the field manager. The default is the server's own.
	Manager string
	// Unadmitted skips admission, for a write that stands for a request which has had its own.
	Unadmitted bool
	// Kind, if set, takes the place of Resource, and need not be served.
	Kind *Kind
}

// Settings are a server's options, with their defaults filled in.
type Settings struct {
	Profile      profile.Profile
	Rand         *Rand
	Log          *zap.Logger
	ServiceRange netip.Prefix
	NodePorts    utilnet.PortRange
	EventTTL     time.Duration
	EvictionHard []Threshold
	// WebhookServices maps "NAMESPACE/NAME" or "NAMESPACE/NAME:PORT" to the URL that stands in for that Service.
	WebhookServices map[string]string
	// WebhookHandlers maps "NAMESPACE/NAME" to the handler that stands in for that Service.
	WebhookHandlers map[string]http.Handler
	// SkipSimulatedWebhooks passes over the admission webhooks whose pods are simulated.
	SkipSimulatedWebhooks bool
	// DisallowPrivileged makes privileged containers a validation error.
	DisallowPrivileged bool
	// NoFieldTracking leaves managed fields as they are sent, except in an apply.
	NoFieldTracking bool
	// RBAC is off where every user may do anything.
	RBAC        bool
	Credentials Credentials
}

// Threshold is the least that a node may have left of one of the kubelet's eviction signals:
// an amount, or if that is zero a percentage of the capacity.
type Threshold struct {
	Signal  string
	Amount  uint64
	Percent float64
}

// Group is what one package adds to every server.
type Group struct {
	Kinds []*Kind
	// Seed runs before the server is ready, at every start and on every replica. It creates what must exist,
	// and cannot count on the seeds of other groups, which run beside it.
	Seed func(ctx context.Context, cluster Cluster) error
	// Run works in the background until ctx ends, whatever controllers are chosen, and on every replica.
	Run func(ctx context.Context, cluster Cluster)
	// Sync does at once whatever Run has due, and may run beside it.
	Sync func(ctx context.Context, cluster Cluster) error
}

// PrivatePrefix begins the name of a storage resource that holds no API objects, such as allocated addresses.
// It has no history, and a transaction may change several of its keys.
const PrivatePrefix = "_"
