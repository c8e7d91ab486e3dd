package main

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// subject is a way to serve the API.
type subject string

const (
	reference subject = "kube-apiserver"
	onDisk    subject = "mini-apiserver"
	inMemory  subject = "`--in-memory`"
	withEtcd  subject = "`--etcd-servers`"
)

const (
	token      = "bench"
	tokensFile = "tokens.csv"
	keyFile    = "accounts.key"
	patience   = 5 * time.Minute
	mebibyte   = 1 << 20
)

func (b *bench) writeCredentials() error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	encoded, err := x509.MarshalECPrivateKey(key)
	return errors.Join(err,
		os.WriteFile(filepath.Join(b.folder, keyFile), pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: encoded}), 0o600),
		os.WriteFile(filepath.Join(b.folder, tokensFile), []byte(token+",admin,admin,system:masters\n"), 0o600))
}

// server is a running subject: one process, or several if it has an etcd or controllers of its own.
type server struct {
	url, folder string
	processes   []*exec.Cmd
	clients     []*http.Client
	// startTime is from the first process's launch until /readyz answers.
	startTime time.Duration
}

// start runs a subject on the data in a folder, or on a new one if that is empty.
func (b *bench) start(ctx context.Context, which subject, folder, controllers string, flags ...string) (_ *server, err error) {
	if folder == "" {
		if folder, err = os.MkdirTemp(b.folder, ""); err != nil {
			return nil, err
		}
	}
	addresses, err := freeAddresses(3)
	if err != nil {
		return nil, err
	}
	s, etcd := &server{url: "https://" + addresses[0], folder: folder, clients: newClients()}, "http://"+addresses[1]
	defer func() {
		if err != nil {
			s.stop()
		}
	}()

	began := time.Now()
	if which == reference || which == withEtcd {
		if err := s.launch(ctx, etcd+"/health", filepath.Join(b.assets, "etcd"), "--data-dir", filepath.Join(folder, "etcd"), "--log-level", "error",
			"--listen-client-urls", etcd, "--advertise-client-urls", etcd, "--listen-peer-urls", "http://"+addresses[2]); err != nil {
			return nil, err
		}
	}
	command := []string{b.binary, "serve", "--tls", "--listen", addresses[0], "--controllers", controllers}
	switch which {
	case onDisk:
		command = append(command, "--data-dir", folder)
	case inMemory:
		command = append(command, "--in-memory")
	case withEtcd:
		command = append(command, "--etcd-servers", etcd)
	case reference:
		host, port, _ := strings.Cut(addresses[0], ":")
		key := filepath.Join(b.folder, keyFile)
		disabled := "ServiceAccount" // nothing would make the accounts
		if controllers != "none" {
			disabled = "TaintNodesByCondition" // nothing would take the taint away
		}
		command = []string{
			filepath.Join(b.assets, "kube-apiserver"), "--etcd-servers", etcd, "--cert-dir", folder,
			"--bind-address", host, "--secure-port", port, "--advertise-address", host, "--endpoint-reconciler-type", "none",
			"--authorization-mode", "RBAC", "--service-cluster-ip-range", "10.0.0.0/16", "--disable-admission-plugins", disabled,
			"--service-account-issuer", s.url, "--service-account-key-file", key, "--service-account-signing-key-file", key,
		}
	}
	command = append(command, "--token-auth-file", filepath.Join(b.folder, tokensFile))
	err = s.launch(ctx, s.url+"/readyz", append(command, flags...)...)
	s.startTime = time.Since(began)
	return s, err
}

func freeAddresses(count int) (addresses []string, _ error) {
	for range count {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close() //nolint:errcheck // held until all are chosen, and never used
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses, nil
}

// launch starts a process and waits until a URL answers.
func (s *server) launch(ctx context.Context, readyURL string, command ...string) error {
	folder, err := filepath.Abs(s.folder)
	if err != nil {
		return err
	}
	output, err := os.Create(filepath.Join(folder, filepath.Base(command[0])+".log"))
	if err != nil {
		return err
	}
	defer output.Close() //nolint:errcheck // the process has its own handle
	process := exec.Command(command[0], command[1:]...)
	process.Stdout, process.Stderr = output, output
	process.Env = []string{"HOME=" + folder, "TMPDIR=" + folder} // and none of the runtime's settings
	if err := process.Start(); err != nil {
		return err
	}
	s.processes = append(s.processes, process)

	// The pause grows with the wait, so that asking neither blurs a quick start nor slows a long one.
	pauses := wait.Backoff{Duration: time.Millisecond, Factor: 1.02, Steps: 400}
	if wait.ExponentialBackoffWithContext(ctx, pauses, func(ctx context.Context) (bool, error) {
		answer, err := s.open(ctx, 0, request{url: readyURL})
		return err == nil && answer.Body.Close() == nil, nil
	}) != nil {
		printed, _ := os.ReadFile(output.Name())
		return fmt.Errorf("%s did not get ready:\n%s", command[0], printed[max(len(printed)-2000, 0):])
	}
	return nil
}

func (s *server) stop() {
	for _, process := range s.processes {
		_ = process.Process.Kill()
		_ = process.Wait()
	}
}

// cpu returns the time for which the server's threads have run.
func (s *server) cpu() (total time.Duration, _ error) {
	for _, process := range s.processes {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", process.Process.Pid))
		if len(threads) == 0 {
			return 0, errors.New("/proc does not show the server's CPU time")
		}
		for _, thread := range threads {
			nanoseconds, err := numberAfter(thread, "")
			if err != nil {
				return 0, err
			}
			total += time.Duration(nanoseconds)
		}
	}
	return total, nil
}

// memory returns, in MiB, a figure of /proc/PID/status such as VmRSS.
func (s *server) memory(figure string) (total float64, _ error) {
	for _, process := range s.processes {
		kibibytes, err := numberAfter(fmt.Sprintf("/proc/%d/status", process.Process.Pid), figure+":")
		if err != nil {
			return 0, err
		}
		total += float64(kibibytes) / 1024
	}
	return total, nil
}

func numberAfter(file, label string) (int64, error) {
	text, err := os.ReadFile(file)
	_, rest, _ := strings.Cut(string(text), label)
	for word := range strings.FieldsSeq(rest) {
		return strconv.ParseInt(word, 10, 64)
	}
	return 0, errors.Join(err, fmt.Errorf("%s has no number after %q", file, label))
}
