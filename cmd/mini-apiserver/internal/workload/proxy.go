package workload

import (
	"bytes"
	"context"
	"crypto/subtle"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"regexp"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/mini-apiserver/mini-apiserver/internal/certs"
)

// Proxy serves the cluster on a loopback port, to the ServiceAccount alone, and calls report once for each rule that
// RBAC misses. It speaks TLS whatever the cluster does, since clients send no token over plain HTTP.
func (w *Workload) Proxy(ctx context.Context, report func(string)) (config *rest.Config, stop func(), err error) {
	token, err := w.Token(ctx)
	if err != nil {
		return nil, nil, err
	}
	handler, err := w.forwarder(report)
	if err != nil {
		return nil, nil, err
	}
	authority, err := certs.Open("")
	if err != nil {
		return nil, nil, err
	}
	serving, err := authority.Serving([]string{"127.0.0.1"})
	if err != nil {
		return nil, nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, nil, err
	}
	server := &http.Server{
		TLSConfig:         &tls.Config{Certificates: []tls.Certificate{serving.Certificate}},
		ReadHeaderTimeout: 10 * time.Second,
		ErrorLog:          handler.ErrorLog,
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+token)) != 1 {
				http.Error(w, "Unauthorized", http.StatusUnauthorized) // a plain HTTP cluster would take it for the admin
				return
			}
			handler.ServeHTTP(w, r)
		}),
	}
	go func() { _ = server.ServeTLS(listener, "", "") }() // until it is closed
	config = &rest.Config{Host: "https://" + listener.Addr().String(), BearerToken: token}
	config.CAData = authority.CertPEM
	return config, func() { _ = server.Close() }, nil
}

func (w *Workload) forwarder(report func(string)) (*httputil.ReverseProxy, error) {
	target, _, err := rest.DefaultServerUrlFor(w.admin)
	if err != nil {
		return nil, err
	}
	transport, err := rest.TransportFor(rest.AnonymousClientConfig(w.admin))
	if err != nil {
		return nil, err
	}
	var reported sync.Map
	return &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(target) },
		Transport: transport,
		ErrorLog:  log.New(io.Discard, "", 0), // each watch that ends would be logged
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			http.Error(w, "mini-apiserver cannot reach the cluster: "+err.Error(), http.StatusBadGateway)
		},
		ModifyResponse: func(response *http.Response) error {
			if response.StatusCode != http.StatusForbidden {
				return nil
			}
			body, err := io.ReadAll(response.Body)
			_ = response.Body.Close()
			response.Body = io.NopCloser(bytes.NewReader(body))
			var status metav1.Status
			_, _, _ = w.codecs.UniversalDeserializer().Decode(body, nil, &status) // any other body leaves it empty
			if text := ExplainRefusal(status.Message); text != "" {
				if _, known := reported.LoadOrStore(text, nil); !known {
					report(text)
				}
			}
			return err
		},
	}, nil
}

// ExplainRefusal turns the message of a 403 into the rule that would allow the request, or "" if RBAC did not refuse it.
func ExplainRefusal(message string) string {
	const quoted = `("(?:[^"\\]|\\.)*")`
	find := func(pattern string) []string {
		return regexp.MustCompile(strings.ReplaceAll(pattern, "Q", quoted)).FindStringSubmatch(message)
	}
	if m := find(`User Q cannot (\w+) resource Q in API group Q(?: in the namespace Q)?`); m != nil {
		role := "a ClusterRole"
		if m[5] != "" {
			role = "a Role in " + m[5] + ", or a ClusterRole,"
		}
		return fmt.Sprintf("RBAC refused %s: it needs %s with the rule {apiGroups: [%s], resources: [%s], verbs: [%q]}",
			m[1], role, m[4], m[3], m[2])
	}
	if m := find(`User Q cannot (\w+) path Q`); m != nil {
		return fmt.Sprintf("RBAC refused %s: it needs a ClusterRole with the rule {nonResourceURLs: [%s], verbs: [%q]}",
			m[1], m[3], m[2])
	}
	if _, rules, found := strings.Cut(message, "RBAC permissions not currently held:"); found {
		return "RBAC refused to let it grant rules that it lacks: " + strings.Join(strings.Fields(rules), " ")
	}
	return ""
}
