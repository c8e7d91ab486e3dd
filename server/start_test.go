package server_test

import (
	"net"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mini-apiserver/mini-apiserver/server"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// unboundListener has an address and no socket.
type unboundListener struct {
	address net.IP
	closes  int
}

func (l *unboundListener) Addr() net.Addr          { return &net.TCPAddr{IP: l.address, Port: 8080} }
func (l *unboundListener) Close() error            { l.closes++; return nil }
func (*unboundListener) Accept() (net.Conn, error) { return nil, net.ErrClosed }

type countingBackend struct {
	storage.Backend
	closes int
}

func (b *countingBackend) Close() error { b.closes++; return b.Backend.Close() }

func TestAStartThatFailsClosesWhatItWasGivenOnce(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "missing")
	for want, options := range map[string]server.Options{
		"no controller":      {Controllers: []string{"nonesuch"}},
		"take no backend":    {TestControls: true},
		"client CA":          {TLS: &server.TLS{ClientCAFile: missing}},
		"event TTL":          {EventTTL: -1},
		"nothing was loaded": {Load: []string{missing}},
		"number of nodes":    {Nodes: -1},
	} {
		listener := &unboundListener{address: net.IPv6loopback}
		backend := &countingBackend{Backend: storage.NewMemory(storage.Snapshot{})}
		options.Backend = backend
		if _, err := server.Start(t.Context(), options.On(listener)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		if listener.closes != 1 || backend.closes != 1 {
			t.Errorf("%s: the listener was closed %d times, and the backend %d", want, listener.closes, backend.closes)
		}
	}
}

func TestAnAddressThatTurnsOutToBeBeyondLoopbackNeedsTLS(t *testing.T) {
	_, err := server.Start(t.Context(), server.Options{}.On(&unboundListener{address: net.IPv4zero}))
	if err == nil || !strings.Contains(err.Error(), "loopback only") {
		t.Errorf("got %v", err)
	}
}
