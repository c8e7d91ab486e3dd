package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"
)

const (
	podsPerDeployment = 100
	podsPerNode       = 30
	// pollInterval is long, since polls count towards the server's CPU.
	pollInterval = 200 * time.Millisecond
)

// wholeCluster measures all of a control plane while Deployments are rolled out and deleted.
func (b *bench) wholeCluster(ctx context.Context, which subject) error {
	pods := b.sized(3000)
	var flags []string
	if which != reference {
		flags = []string{"--nodes", strconv.Itoa(pods / podsPerNode)}
	}
	s, err := b.start(ctx, which, "", "all", flags...)
	if err != nil {
		return err
	}
	defer s.stop()
	if which != reference {
		return b.rollOutAndDelete(ctx, which, s, pods)
	}

	if err := b.startControllers(ctx, s, pods/podsPerNode); err != nil {
		return err
	}
	ctx, done := context.WithCancel(ctx)
	defer done()
	kubelets := make(chan error, 1)
	go func() {
		kubelets <- s.actAsKubelets(ctx, pods)
		done()
	}()
	if err := b.rollOutAndDelete(ctx, which, s, pods); err != nil {
		done()
		return errors.Join(err, <-kubelets)
	}
	return nil
}

func (b *bench) rollOutAndDelete(ctx context.Context, which subject, s *server, pods int) error {
	url := s.url + "/apis/apps/v1/namespaces/default/deployments"
	rollOut := func(name string, deployments, replicas int) operation {
		return func(ctx context.Context, _, _ int) error {
			for n := range deployments {
				create := request{url: url, body: deployment(name+strconv.Itoa(n), replicas)}
				if _, err := s.expect(ctx, 0, create, nil); err != nil {
					return err
				}
			}
			return s.await(ctx, url, fmt.Sprintf("items.#(status.readyReplicas==%d)#|#", replicas), deployments)
		}
	}
	deleteAll := func(ctx context.Context, _, _ int) error {
		if _, err := s.expect(ctx, 0, request{method: http.MethodDelete, url: url}, nil); err != nil {
			return err
		}
		return s.await(ctx, s.pods("default")+"?limit=1", "items.#", 0)
	}

	for _, step := range []struct {
		row string
		do  operation
	}{
		// Nothing but a pod that has come and gone shows that all the controllers have started.
		{"", rollOut("first-", 1, 1)},
		{"", deleteAll},
		{"whole cluster, for each of %d pods made ready", rollOut("web-", pods/podsPerDeployment, podsPerDeployment)},
		{"whole cluster, for each of %d pods deleted", deleteAll},
	} {
		taken, err := s.round(ctx, 1, 0, 1, func(ctx context.Context, _, _ int) error {
			return errors.Join(step.do(ctx, 0, 0), s.awaitEvents(ctx))
		})
		if err != nil {
			return err
		}
		if step.row != "" {
			b.report.noteCost(which, fmt.Sprintf(step.row, pods), 10, taken.over(pods))
		}
	}
	return nil
}

// await polls until a gjson query gives a number.
func (s *server) await(ctx context.Context, url, query string, want int) error {
	var failure error
	err := until(ctx, pollInterval, func() bool {
		var body []byte
		body, failure = s.expect(ctx, 0, request{url: url}, nil)
		return failure != nil || gjson.GetBytes(body, query).Raw == strconv.Itoa(want)
	})
	return errors.Join(err, failure)
}

// awaitEvents waits until no more Events come. They lag behind, and would be charged to the next step.
func (s *server) awaitEvents(ctx context.Context) error {
	count := request{url: s.url + "/api/v1/namespaces/default/events?limit=1"}
	var failure error
	last := int64(-1)
	err := until(ctx, pollInterval, func() bool {
		var body []byte
		body, failure = s.expect(ctx, 0, count, nil)
		before := last
		last = gjson.GetBytes(body, "metadata.remainingItemCount").Int()
		return failure != nil || last == before
	})
	return errors.Join(err, failure)
}

// startControllers adds nodes, kube-controller-manager and kube-scheduler to the reference.
func (b *bench) startControllers(ctx context.Context, s *server, nodes int) error {
	for n := range nodes {
		if _, err := s.expect(ctx, 0, request{url: s.url + "/api/v1/nodes", body: node(n)}, nil); err != nil {
			return err
		}
	}
	kubeconfig := filepath.Join(s.folder, "kubeconfig")
	if err := os.WriteFile(kubeconfig, fmt.Appendf(nil, `
current-context: bench
contexts: [{name: bench, context: {cluster: bench, user: bench}}]
clusters: [{name: bench, cluster: {server: %q, insecure-skip-tls-verify: true}}]
users: [{name: bench, user: {token: %q}}]`, s.url, token), 0o600); err != nil {
		return err
	}
	launch := func(program string, flags ...string) error {
		return s.launch(ctx, s.url+"/readyz", append([]string{
			filepath.Join(b.assets, program), "--kubeconfig", kubeconfig, "--secure-port=0", "--leader-elect=false",
			"--kube-api-qps=1000", "--kube-api-burst=1000",
		}, flags...)...)
	}
	// The nodes send no heartbeats.
	return errors.Join(launch("kube-scheduler"), launch("kube-controller-manager",
		"--controllers=*,-node-lifecycle-controller", "--flex-volume-plugin-dir", filepath.Join(s.folder, "plugins")))
}

// actAsKubelets does the least that kubelets must, until ctx ends: one write to make a pod ready, and one to remove it.
func (s *server) actAsKubelets(ctx context.Context, pods int) error {
	group, ctx := errgroup.WithContext(ctx)
	writes := make(chan request, 2*(pods+1)) // with room for all, since the server ends a watch that is not read
	for client := range clients {
		group.Go(func() error {
			for write := range writes {
				if _, err := s.expect(ctx, client, write, nil); err != nil {
					return err
				}
			}
			return nil
		})
	}
	group.Go(func() error {
		defer close(writes)
		return s.watchBoundPods(ctx, writes)
	})
	return group.Wait()
}

// watchBoundPods sends each pod's two writes once. It watches again whenever the server ends the watch.
func (s *server) watchBoundPods(ctx context.Context, writes chan<- request) error {
	const ready = `{"status":{"phase":"Running","conditions":[{"type":"Ready","status":"True"}]}}`
	sent := map[request]bool{}
	for {
		w, err := s.watch(ctx, 0, s.pods("default")+"?watch=true&resourceVersion=0&fieldSelector=spec.nodeName!%3D")
		if err != nil {
			return err
		}
		for w.lines.Scan() {
			object := gjson.GetBytes(w.lines.Bytes(), "object")
			if object.Get("kind").Str != "Pod" {
				return fmt.Errorf("the kubelets' watch sent %s", object.Raw)
			}
			url := s.pods("default") + "/" + object.Get("metadata.name").Str
			write := request{http.MethodPatch, url + "/status", strategicMergePatch, ready}
			if object.Get("metadata.deletionTimestamp").Exists() {
				write = request{method: http.MethodDelete, url: url + "?gracePeriodSeconds=0"}
			}
			if !sent[write] {
				sent[write] = true
				writes <- write
			}
		}
	}
}
