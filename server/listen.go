package server

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"strings"

	"github.com/mini-apiserver/mini-apiserver/server/internal/guard"
)

// bind opens the listener unless one is given, and settles the URL.
func (s *Server) bind(options Options) (err error) {
	if s.listener == nil {
		if s.listener, err = listen(options); err != nil {
			return err
		}
	}
	bound := s.listener.Addr().String()
	tcp, isTCP := s.listener.Addr().(*net.TCPAddr)
	if options.TLS == nil {
		if isTCP && !tcp.IP.IsLoopback() {
			return errBeyondLoopback(bound)
		}
		s.url = "http://" + bound
		return nil
	}

	reachable := bound
	if isTCP && tcp.IP.IsUnspecified() {
		reachable = fmt.Sprintf("127.0.0.1:%d", tcp.Port)
	}
	s.url = "https://" + reachable
	return nil
}

// loadIdentity settles the certificates that go with the bound address.
func (s *Server) loadIdentity(options Options) (err error) {
	if options.TLS != nil {
		s.identity, err = options.TLS.load(hostOf(cmp.Or(options.Listen, s.listener.Addr().String())), hostOf(strings.TrimPrefix(s.url, "https://")))
	}
	return err
}

func listen(options Options) (net.Listener, error) {
	address := cmp.Or(options.Listen, "127.0.0.1:0")
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %q: it is not HOST:PORT", address)
	}
	if options.TLS == nil && !guard.IsLoopback(host) {
		return nil, errBeyondLoopback(address)
	}
	return net.Listen("tcp", address)
}

func errBeyondLoopback(address string) error {
	return fmt.Errorf("will not listen on %q: plain HTTP has no authentication, so it is for loopback only; switch TLS on", address)
}

func hostOf(address string) string { return (&url.URL{Host: address}).Hostname() }
