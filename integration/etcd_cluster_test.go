package integration

import (
	"context"
	"crypto/x509"
	"flag"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/mini-apiserver/mini-apiserver/storage/etcd"
)

var otherEtcd = flag.String("etcd", "", "the `path` of an etcd to test with, such as an older version")

// etcdBinary builds the real etcd, which internal/etcd/go.mod names as a tool. The go command caches the result.
var etcdBinary = sync.OnceValues(func() (string, error) {
	if *otherEtcd != "" {
		return *otherEtcd, nil
	}
	build := exec.Command("go", "tool", "-C", "internal/etcd", "-n", "go.etcd.io/etcd/server/v3")
	build.Stderr = os.Stderr
	path, err := build.Output()
	return strings.TrimSpace(string(path)), err
})

// etcdSetup describes a cluster. The zero value is one member without TLS.
type etcdSetup struct {
	members int
	tls     bool // with client certificates required
	flags   []string
}

// etcdCluster is a real etcd on loopback, each member a process of its own. It ends with the test.
type etcdCluster struct {
	members []*etcdMember
	options etcd.Options     // what a backend needs to reach it
	client  *clientv3.Client // for looking behind the backend's back
}

// etcdMember keeps its ports and its data from one start to the next. One goroutine at a time may use it.
type etcdMember struct {
	t       testing.TB
	address string // for clients
	flags   []string
	logPath string
	process *exec.Cmd // nil while it is down
}

// startEtcd returns once the cluster answers.
func startEtcd(t testing.TB, setup etcdSetup) *etcdCluster {
	t.Helper()
	folder, count := t.TempDir(), max(setup.members, 1)
	cluster, scheme, config := &etcdCluster{}, "http://", clientv3.Config{Logger: zap.NewNop()}
	if setup.tls { // One certificate is the authority, the members' and the clients'.
		files, err := transport.SelfCert(zap.NewNop(), folder, []string{"127.0.0.1:0"}, 1, x509.ExtKeyUsageClientAuth)
		noError(t, err)
		files.TrustedCAFile, scheme = files.CertFile, "https://"
		config.TLS, err = files.ClientConfig()
		noError(t, err)
		cluster.options = etcd.Options{CAFile: files.CertFile, CertFile: files.CertFile, KeyFile: files.KeyFile}
		setup.flags = slices.Concat(setup.flags, []string{
			"--client-cert-auth", "--trusted-ca-file", files.CertFile, "--cert-file", files.CertFile, "--key-file", files.KeyFile,
		})
	}
	addresses := freeAddresses(t, 2*count)
	var peers []string
	for i := range count {
		name, clientURL, peerURL := fmt.Sprint("member", i), scheme+addresses[i], "http://"+addresses[count+i]
		peers, cluster.options.Servers = append(peers, name+"="+peerURL), append(cluster.options.Servers, clientURL)
		cluster.members = append(cluster.members, &etcdMember{
			t: t, address: addresses[i], logPath: filepath.Join(folder, name+".log"),
			flags: append([]string{
				"--name", name, "--data-dir", filepath.Join(folder, name), "--log-level", "error",
				"--listen-client-urls", clientURL, "--advertise-client-urls", clientURL,
				"--listen-peer-urls", peerURL, "--initial-advertise-peer-urls", peerURL,
				"--heartbeat-interval", "50", "--election-timeout", "500",
			}, setup.flags...),
		})
	}
	for _, member := range cluster.members {
		member.flags = append(member.flags, "--initial-cluster", strings.Join(peers, ","))
		t.Cleanup(member.cleanUp)
		member.start()
	}
	var err error
	config.Endpoints = cluster.options.Servers
	cluster.client, err = clientv3.New(config)
	noError(t, err)
	t.Cleanup(func() { _ = cluster.client.Close() })
	for _, member := range cluster.members {
		member.awaitListening()
	}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	_, err = cluster.client.Get(ctx, "any")
	noError(t, err)
	return cluster
}

// freeAddresses finds ports ahead of time, since members must know each other's before they start.
func freeAddresses(t testing.TB, count int) (addresses []string) {
	for range count {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		noError(t, err)
		defer listener.Close()
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses
}

// under returns the options for one prefix.
func (c *etcdCluster) under(prefix string) etcd.Options {
	options := c.options
	options.Prefix = prefix
	return options
}

// start does not wait, because a member may need the others to come up. The flags hold for this start only.
func (m *etcdMember) start(flags ...string) {
	binary, err := etcdBinary()
	noError(m.t, err)
	log, err := os.OpenFile(m.logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	noError(m.t, err)
	defer log.Close()
	process := exec.Command(binary, slices.Concat(m.flags, flags)...)
	process.Stderr = log
	noError(m.t, process.Start())
	m.process = process
}

func (m *etcdMember) awaitListening() {
	untilNoError(m.t, func() error {
		connection, err := net.Dial("tcp", m.address)
		if err != nil {
			return err
		}
		return connection.Close()
	})
}

// kill ends the member as a crash would.
func (m *etcdMember) kill() {
	if m.process != nil {
		_ = m.process.Process.Kill()
		_ = m.process.Wait()
		m.process = nil
	}
}

func (m *etcdMember) cleanUp() {
	if m.kill(); m.t.Failed() {
		log, _ := os.ReadFile(m.logPath)
		m.t.Logf("etcd at %s logged:\n%s", m.address, log)
	}
}

func noError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// untilNoError is eventually for a condition that can say what is amiss.
func untilNoError(t testing.TB, try func() error) {
	t.Helper()
	var last error
	defer func() {
		if last != nil {
			t.Log("the last error:", last)
		}
	}()
	eventually(t, "there is no error", func() bool {
		last = try()
		return last == nil
	})
}
