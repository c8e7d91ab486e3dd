package server

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"strings"

	"github.com/mini-apiserver/mini-apiserver/internal/cluster"
	"github.com/mini-apiserver/mini-apiserver/internal/cluster/guard"
)

// bind opens the listener, and settles the URL.
func (s *Server) bind(options Options) (err error) {
	if s.listener, err = listen(options); err != nil {
		return err
	}
	tcp := s.listener.Addr().(*net.TCPAddr)
	bound := tcp.String()
	if options.TLS == nil {
		if !tcp.IP.IsLoopback() { // the name localhost may lead anywhere
			return errBeyondLoopback(bound)
		}
		s.url = "http://" + bound
		return nil
	}

	reachable := bound
	if tcp.IP.IsUnspecified() {
		reachable = fmt.Sprintf("127.0.0.1:%d", tcp.Port)
	}
	s.url = "https://" + reachable
	return nil
}

// loadIdentity settles the certificates that go with the bound address.
func (s *Server) loadIdentity(options Options) (_ cluster.TLS, err error) {
	boundHost := hostOf(cmp.Or(options.Listen, s.listener.Addr().String()))
	if s.identity, err = options.TLS.load(boundHost, hostOf(strings.TrimPrefix(s.url, "https://"))); err != nil {
		return cluster.TLS{}, err
	}
	return cluster.TLS{
		RootCA:          s.identity.admin.CAData,
		ClientCAs:       s.identity.serving.ClientCAs,
		ClientCAPEM:     s.identity.clientCAPEM,
		Authority:       s.identity.authority,
		RefuseAnonymous: options.TLS.RefuseAnonymous,
	}, nil
}

func listen(options Options) (net.Listener, error) {
	if options.listener != nil {
		return options.listener, nil
	}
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
