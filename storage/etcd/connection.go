package etcd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/url"
	"strings"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/mini-apiserver/mini-apiserver/storage"
)

const (
	// requestTimeout bounds the wait for a member that is connected and silent.
	requestTimeout = 5 * time.Second
	retryInterval  = 100 * time.Millisecond
)

var errNotSent = errors.New("no member of etcd can be reached")

// connection is a client and the keys that it may use.
type connection struct {
	client                             *clientv3.Client
	prefix, headKey, records, replicas string
}

func connect(options Options) (*connection, error) {
	config := clientv3.Config{
		Endpoints:          options.Servers,
		Logger:             zap.NewNop(),  // It would repeat each error that it returns.
		MaxCallSendMsgSize: math.MaxInt32, // The limit is for etcd to set.
		DialKeepAliveTime:  10 * time.Second, DialKeepAliveTimeout: requestTimeout,
		DialOptions: []grpc.DialOption{
			grpc.WithChainUnaryInterceptor(failFast),
			// By default gRPC comes to wait two minutes between attempts to connect.
			grpc.WithConnectParams(grpc.ConnectParams{
				Backoff:           backoff.Config{BaseDelay: retryInterval, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second},
				MinConnectTimeout: requestTimeout,
			}),
		},
	}
	scheme, err := commonScheme(options.Servers)
	if err != nil {
		return nil, err
	}
	if scheme == "https" {
		files := transport.TLSInfo{TrustedCAFile: options.CAFile, CertFile: options.CertFile, KeyFile: options.KeyFile}
		if config.TLS, err = files.ClientConfig(); err != nil {
			return nil, fmt.Errorf("read the certificates for etcd: %w", err)
		}
	} else if options.CAFile+options.CertFile+options.KeyFile != "" {
		return nil, errors.New("certificates for etcd are given, but its URLs begin with http://, which would not use them")
	}
	client, err := clientv3.New(config)
	if err != nil {
		return nil, fmt.Errorf("set up the client of etcd: %w", err)
	}
	prefix := strings.TrimSuffix(cmp.Or(options.Prefix, DefaultPrefix), "/") + "/"
	return &connection{
		client: client, prefix: prefix, headKey: prefix + "head", records: prefix + "records/", replicas: prefix + "replicas/",
	}, nil
}

// commonScheme insists on one scheme, because the client goes by that of the first URL.
func commonScheme(servers []string) (scheme string, err error) {
	for _, server := range servers {
		parsed, err := url.Parse(server)
		if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
			return "", fmt.Errorf("the etcd server %q is not a URL like https://host:2379", server)
		}
		scheme = cmp.Or(scheme, parsed.Scheme)
		if scheme != parsed.Scheme {
			return "", errors.New("the URLs of etcd mix http and https")
		}
	}
	return scheme, nil
}

// failFast makes a call fail at once while no member is connected, and tells such a call from one that was sent.
func failFast(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	var member peer.Peer
	err := invoke(ctx, method, request, reply, conn, append(options, grpc.WaitForReady(false), grpc.Peer(&member))...)
	if err != nil && member.Addr == nil {
		// The client would retry an error that still had its gRPC status.
		return fmt.Errorf("%w: %s", errNotSent, status.Convert(err).Message())
	}
	return err
}

// requestContext also has a member refuse at once while it knows no leader.
func requestContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(clientv3.WithRequireLeader(ctx), requestTimeout)
}

func (c *connection) keyOf(key storage.Key) string { return c.records + key.Path() }

func (c *connection) describe(err error) error {
	return fmt.Errorf("etcd at %s, prefix %s: %w", strings.Join(c.client.Endpoints(), ","), c.prefix, err)
}

func unavailable(err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("%w: etcd did not answer in time", storage.ErrUnavailable)
	}
	return fmt.Errorf("%w: %w", storage.ErrUnavailable, err)
}
