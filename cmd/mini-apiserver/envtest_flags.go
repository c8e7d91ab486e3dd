package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/pflag"
)

// These flags of kube-apiserver change nothing that its clients see, so any value is accepted. They tune speed,
// logs and metrics, or configure calls to kubelets, peers and aggregated servers, which this server never makes.
const (
	harmlessSwitches = `aggregator-reject-forwarding-redirect audit-log-batch-throttle-enable audit-log-compress
		audit-log-truncate-enabled contention-profiling enable-aggregator-routing enable-priority-and-fairness
		log-json-split-stream log-text-split-stream permit-address-sharing permit-port-sharing profiling
		shutdown-send-retry-after watch-cache`
	harmlessFlags = `advertise-address allow-metric-labels allow-metric-labels-manifest
		audit-log-batch-buffer-size audit-log-batch-max-size audit-log-batch-max-wait audit-log-batch-throttle-burst
		audit-log-batch-throttle-qps audit-log-format audit-log-maxage audit-log-maxbackup audit-log-maxsize
		audit-log-mode audit-log-path audit-log-truncate-max-batch-size audit-log-truncate-max-event-size
		audit-log-version audit-policy-file coordinated-leadership-lease-duration coordinated-leadership-renew-deadline
		coordinated-leadership-retry-period debug-socket-path delete-collection-workers disabled-metrics
		endpoint-reconciler-type etcd-compaction-interval etcd-count-metric-poll-period etcd-db-metric-poll-interval
		etcd-healthcheck-timeout etcd-readycheck-timeout external-hostname http2-max-streams-per-connection
		kubelet-certificate-authority kubelet-client-certificate kubelet-client-key kubelet-preferred-address-types
		kubelet-timeout lease-reuse-duration-seconds livez-grace-period log-flush-frequency log-json-info-buffer-size
		log-text-info-buffer-size logging-format max-connection-bytes-per-sec max-mutating-requests-inflight
		max-requests-inflight peer-advertise-ip peer-advertise-port peer-ca-file proxy-client-cert-file
		proxy-client-key-file show-hidden-metrics-for-version shutdown-delay-duration
		shutdown-watch-termination-grace-period storage-backend storage-initialization-timeout storage-media-type
		tracing-config-file vmodule watch-cache-sizes`
)

func addHarmlessFlags(flags *pflag.FlagSet) {
	const usage = "accepted, and has no effect"
	for _, name := range strings.Fields(harmlessSwitches) {
		flags.Bool(name, false, usage)
	}
	for _, name := range strings.Fields(harmlessFlags) {
		flags.String(name, "", usage)
	}
}

const defaultOnly = "only the default is supported"

// addDefaultOnlyFlags adds the flags of kube-apiserver that change answers, and whose default is what this server does.
func addDefaultOnlyFlags(flags *pflag.FlagSet) {
	flags.Int64("default-not-ready-toleration-seconds", 300, defaultOnly)
	flags.Int64("default-unreachable-toleration-seconds", 300, defaultOnly)
	flags.Bool("disable-http2-serving", false, defaultOnly)
	flags.Bool("enable-bootstrap-token-auth", false, defaultOnly)
	flags.Bool("enable-garbage-collector", true, defaultOnly)
	flags.Bool("enable-logs-handler", false, defaultOnly)
	flags.Float64("goaway-chance", 0, defaultOnly)
	flags.Int("kubernetes-service-node-port", 0, defaultOnly)
	flags.Int("min-request-timeout", 1800, defaultOnly)
	flags.Duration("request-timeout", time.Minute, defaultOnly)
	flags.Bool("service-account-extend-token-expiration", true, defaultOnly)
	flags.Bool("service-account-lookup", true, defaultOnly)
	flags.Duration("service-account-max-token-expiration", 0, defaultOnly)
	flags.String("tls-min-version", "VersionTLS12", defaultOnly)
}

// unsupportedFlags names the unknown flags in args, without their values, which may be secret,
// and the default-only flags that have another value.
func unsupportedFlags(flags *pflag.FlagSet, args []string) (names []string) {
	for _, arg := range args {
		name, _, _ := strings.Cut(arg, "=")
		if !strings.HasPrefix(name, "--") {
			continue
		}
		switch flag := flags.Lookup(name[2:]); {
		case flag == nil:
			names = append(names, name)
		case flag.Usage == defaultOnly && flag.Value.String() != flag.DefValue:
			names = append(names, arg)
		}
	}
	return names
}

func errUnsupported(flags []string) error {
	return fmt.Errorf("cannot honour %s; remove that from the suite's flags, or run the suite on the real programs",
		strings.Join(flags, ", "))
}
