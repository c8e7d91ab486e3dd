package stats

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/yaml"
)

type relay struct {
	origin string
	read   func(context.Context) ([]byte, error)
}

// Relay passes on the Summary in a file, at a URL, or, for "-", in stdin. Files and URLs are read anew each time.
func Relay(from string, stdin io.Reader) (Source, error) {
	switch {
	case from == "-":
		once := sync.OnceValues(func() ([]byte, error) { return readAll(stdin) })
		return relay{"standard input", func(context.Context) ([]byte, error) { return once() }}, nil
	case strings.HasPrefix(from, "http://"), strings.HasPrefix(from, "https://"):
		address, err := url.Parse(from)
		if err != nil {
			// The whole error would quote the URL's password.
			return nil, fmt.Errorf("the URL to relay from is malformed: %w", errors.Unwrap(err))
		}
		// A client of its own keeps the server's credentials away from this address.
		client := &http.Client{Timeout: requestTimeout}
		return relay{address.Redacted(), func(ctx context.Context) ([]byte, error) {
			return send(ctx, client, http.MethodGet, address, nil)
		}}, nil
	default:
		return relay{from, func(context.Context) ([]byte, error) {
			file, err := os.Open(from)
			if err != nil {
				return nil, errors.Unwrap(err) // Summary names the file
			}
			defer file.Close()
			return readAll(file)
		}}, nil
	}
}

// Describe adds nothing: a Summary tells neither the number of cores nor the platform.
func (relay) Describe(context.Context, *corev1.Node) error { return nil }

func (r relay) Summary(ctx context.Context, node string) ([]byte, error) {
	document, err := r.read(ctx)
	if err == nil {
		document, err = soleDocument(document)
	}
	if err == nil {
		document, err = renamed(document, node)
	}
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", r.origin, err)
	}
	return document, nil
}

// soleDocument returns as JSON the one document of a JSON or YAML file.
func soleDocument(file []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(encoding.UTF8Validator), file)
	if err != nil {
		return nil, err
	}
	decoder := yaml.NewYAMLOrJSONDecoder(bytes.NewReader(text), len(text))
	var documents []json.RawMessage
	for {
		var document json.RawMessage
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if len(document) > 0 && string(document) != "null" {
			documents = append(documents, document)
		}
	}
	if len(documents) != 1 {
		return nil, fmt.Errorf("it holds %d documents, and must hold one Summary", len(documents))
	}
	return documents[0], nil
}

// renamed sets a Summary's node name. The rest stays raw, since a typed round trip would alter it.
func renamed(document []byte, name string) ([]byte, error) {
	var summary, node map[string]json.RawMessage
	if json.Unmarshal(document, &summary) != nil || json.Unmarshal(summary["node"], &node) != nil || node == nil {
		return nil, errors.New(`it is not a Summary, which is an object with an object "node" in it`)
	}
	var err error
	if node["nodeName"], err = json.Marshal(name); err != nil {
		return nil, err
	}
	if summary["node"], err = json.Marshal(node); err != nil {
		return nil, err
	}
	return json.Marshal(summary)
}
