// Package stats is the bulk of the stats commands: it reads Summaries from this host, a file or a URL,
// pushes them to a server, and prints them. Start reading at [Pusher] and [Print].
package stats

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"github.com/mini-apiserver/mini-apiserver/internal/sysutil"
)

const (
	requestTimeout = 15 * time.Second
	// maxDocument is far more than any Summary, and stops a wrong URL or file from filling memory.
	maxDocument = 32 << 20
)

// Client talks to a server about one node.
type Client struct {
	node  string
	nodes *url.URL
	http  *http.Client
}

// NewClient returns a client for the named node.
func NewClient(config *rest.Config, node string) (*Client, error) {
	if problems := validation.IsDNS1123Subdomain(node); len(problems) > 0 {
		return nil, fmt.Errorf("%q is not a node's name: %s", node, strings.Join(problems, "; "))
	}
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	transport, err := rest.TransportFor(config)
	if err != nil {
		return nil, err
	}
	return &Client{node, server.JoinPath("api/v1/nodes"), &http.Client{Transport: transport, Timeout: requestTimeout}}, nil
}

// Summary returns the node's latest Summary, from where a real cluster has it too.
func (c *Client) Summary(ctx context.Context) ([]byte, error) {
	return send(ctx, c.http, http.MethodGet, c.nodes.JoinPath(c.node, "proxy/stats/summary"), nil)
}

func (c *Client) push(ctx context.Context, summary []byte) error {
	_, err := send(ctx, c.http, http.MethodPut, c.nodes.JoinPath(c.node, "status/stats"), summary)
	return err
}

func (c *Client) register(ctx context.Context, node *corev1.Node) error {
	node.APIVersion, node.Kind = "v1", "Node"
	body, err := json.Marshal(node)
	if err == nil {
		_, err = send(ctx, c.http, http.MethodPost, c.nodes, body)
	}
	return err
}

// send returns the body of a success. Any other answer is a *apierrors.StatusError.
func send(ctx context.Context, client *http.Client, method string, to *url.URL, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, to.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "application/json")
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := readAll(response.Body)
	if err != nil || response.StatusCode/100 == 2 {
		return answer, err
	}
	var status metav1.Status
	if json.Unmarshal(answer, &status) != nil || status.Kind != "Status" {
		status = metav1.Status{Message: fmt.Sprintf("%s answered %s", to.Redacted(), response.Status)}
	}
	status.Code, status.Message = int32(response.StatusCode), sysutil.Printable(status.Message)
	return nil, &apierrors.StatusError{ErrStatus: status}
}

func readAll(from io.Reader) ([]byte, error) {
	document, err := io.ReadAll(io.LimitReader(from, maxDocument+1))
	if len(document) > maxDocument {
		return nil, fmt.Errorf("it is larger than %d MiB", maxDocument>>20)
	}
	return document, err
}
