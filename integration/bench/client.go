package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"
)

const (
	clients = 16
	// rounds is the number of times that each figure is taken. The median counts.
	rounds = 5
)

// newClients returns clients with a connection each. The servers are this program's own, on loopback.
func newClients() (all []*http.Client) {
	for range clients {
		all = append(all, &http.Client{Transport: &http.Transport{
			TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, ForceAttemptHTTP2: true, DisableCompression: true,
		}})
	}
	return all
}

func (s *server) config() *rest.Config {
	return &rest.Config{
		Host: s.url, BearerToken: token, QPS: -1, DisableCompression: true, TLSClientConfig: rest.TLSClientConfig{Insecure: true},
		ContentConfig: rest.ContentConfig{ContentType: "application/vnd.kubernetes.protobuf"},
	}
}

// request is by default a GET, or with a body a POST of JSON.
type request struct{ method, url, mediaType, body string }

// open returns an answer that is a success.
func (s *server) open(ctx context.Context, client int, r request) (*http.Response, error) {
	if r.method == "" && r.body != "" {
		r.method = http.MethodPost
	}
	sent, err := http.NewRequestWithContext(ctx, r.method, r.url, strings.NewReader(r.body))
	if err != nil {
		return nil, err
	}
	sent.Header = http.Header{
		"Authorization": {"Bearer " + token}, "Content-Type": {cmp.Or(r.mediaType, "application/json")}, "User-Agent": {"bench"},
	}
	answer, err := s.clients[client%clients].Do(sent)
	if err != nil || answer.StatusCode < http.StatusMultipleChoices && (answer.TLS == nil || answer.ProtoMajor == 2) {
		return answer, err
	}
	defer answer.Body.Close() //nolint:errcheck // it was only read
	text, _ := io.ReadAll(answer.Body)
	return nil, fmt.Errorf("%s %s: %s over %s: %s", sent.Method, r.url, answer.Status, answer.Proto, text)
}

// want is the values that an answer must have, by gjson path.
type want map[string]string

func (s *server) expect(ctx context.Context, client int, r request, values want) ([]byte, error) {
	answer, err := s.open(ctx, client, r)
	if err != nil {
		return nil, err
	}
	defer answer.Body.Close() //nolint:errcheck // it was only read
	body := bytes.NewBuffer(make([]byte, 0, max(answer.ContentLength, 0)+bytes.MinRead))
	if _, err := body.ReadFrom(answer.Body); err != nil {
		return nil, err
	}
	for path, value := range values {
		if got := gjson.GetBytes(body.Bytes(), path).String(); got != value {
			return nil, fmt.Errorf("%s: %s is %q, want %q", r.url, path, got, value)
		}
	}
	return body.Bytes(), nil
}

// operation does, and checks, the nth of its sort.
type operation func(ctx context.Context, client, n int) error

// exchange returns the operation that makes one request.
func (s *server) exchange(nth func(n int) (request, want)) operation {
	return func(ctx context.Context, client, n int) error {
		r, values := nth(n)
		_, err := s.expect(ctx, client, r, values)
		return err
	}
}

// cost is what one operation took, in microseconds.
type cost struct {
	// cpu is the server's, and elapsed the round's time divided by its operations.
	cpu, elapsed float64
	// p99 is of the time until an answer.
	p99 float64
}

// over returns the cost of each of the parts that the operation had.
func (c cost) over(parts int) cost {
	return cost{cpu: c.cpu / float64(parts), elapsed: c.elapsed / float64(parts)}
}

// measure has some clients share each round's operations, and returns the median round.
func (s *server) measure(ctx context.Context, sharing, perRound int, do operation) (cost, error) {
	var cpu, elapsed, p99 []float64
	for round := range rounds {
		taken, err := s.round(ctx, sharing, round*perRound, perRound, do)
		if err != nil {
			return cost{}, err
		}
		cpu, elapsed, p99 = append(cpu, taken.cpu), append(elapsed, taken.elapsed), append(p99, taken.p99)
	}
	return cost{median(cpu), median(elapsed), median(p99)}, nil
}

func (s *server) round(ctx context.Context, sharing, first, count int, do operation) (cost, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	before, err := s.cpu()
	if err != nil {
		return cost{}, err
	}
	var next atomic.Int64
	var group errgroup.Group
	latencies, began := make([]time.Duration, count), time.Now()
	for client := range sharing {
		group.Go(func() error {
			for i := int(next.Add(1) - 1); i < count; i = int(next.Add(1) - 1) {
				sent := time.Now()
				if err := do(ctx, client, first+i); err != nil {
					return err
				}
				latencies[i] = time.Since(sent)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return cost{}, err
	}
	elapsed := time.Since(began)
	after, err := s.cpu()
	slices.Sort(latencies)
	return cost{microseconds(after-before) / float64(count), microseconds(elapsed) / float64(count), microseconds(latencies[count*99/100])}, err
}

func microseconds(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// watcher reads a watch, which ends with its context.
type watcher struct {
	lines    *bufio.Scanner
	revision int64
}

func (s *server) watch(ctx context.Context, client int, url string) (*watcher, error) {
	answer, err := s.open(ctx, client, request{url: url})
	if err != nil {
		return nil, err
	}
	return &watcher{lines: bufio.NewScanner(answer.Body)}, nil
}

// expectChanges reads so many modifications, each later than the one before.
func (w *watcher) expectChanges(count int) error {
	for range count {
		if !w.lines.Scan() {
			return fmt.Errorf("a watch ended early: %w", cmp.Or(w.lines.Err(), io.EOF))
		}
		event := w.lines.Bytes()
		revision := gjson.GetBytes(event, "object.metadata.resourceVersion").Int()
		if gjson.GetBytes(event, "type").Str != "MODIFIED" || revision <= w.revision {
			return fmt.Errorf("after revision %d, a watch sent %s", w.revision, event)
		}
		w.revision = revision
	}
	return nil
}
