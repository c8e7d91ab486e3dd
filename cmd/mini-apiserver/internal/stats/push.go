package stats

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/mini-apiserver/mini-apiserver/internal/sysutil"
)

// Source is where a node's figures come from: see [Host] and [Relay].
type Source interface {
	// Summary returns the present figures as JSON, under the given node name.
	Summary(ctx context.Context, node string) ([]byte, error)
	// Describe adds what the source knows of the machine to a Node that is about to be registered.
	Describe(ctx context.Context, node *corev1.Node) error
}

// Pusher sends a source's Summaries to a node, and registers the node whenever it is missing.
type Pusher struct {
	Client *Client
	Source Source
	// Cores, if not zero, is the CPU capacity of a node that is registered. A Summary does not tell it.
	Cores uint
	// Log is told of registrations, failures and recoveries.
	Log io.Writer
}

// Once pushes one Summary.
func (p Pusher) Once(ctx context.Context) error {
	summary, err := p.Source.Summary(ctx, p.Client.node)
	if err != nil {
		return err
	}
	if err := p.Client.push(ctx, summary); !isMissingNode(err) {
		return err
	}
	if err := p.register(ctx); err != nil {
		return fmt.Errorf("register node %s: %w", p.Client.node, err)
	}
	return p.Client.push(ctx, summary)
}

// Run pushes at an interval until ctx ends. It gives up only on a mistake that shows before the first success.
func (p Pusher) Run(ctx context.Context, interval time.Duration) error {
	quickRetry := wait.Backoff{Duration: 250 * time.Millisecond, Factor: 2, Jitter: 0.1, Steps: math.MaxInt, Cap: 15 * time.Second}
	backoff := quickRetry
	var hasWorked, isWorking bool
	for {
		began := time.Now()
		err := p.Once(ctx)
		rest := interval - time.Since(began)
		switch {
		case ctx.Err() != nil:
			return nil
		case err == nil:
			if !isWorking {
				fmt.Fprintf(p.Log, "Pushing stats to node %s every %v.\n", p.Client.node, interval)
			}
			hasWorked, isWorking, backoff = true, true, quickRetry
		case !hasWorked && !mayPass(err):
			return err
		default:
			isWorking, rest = false, backoff.Step()
			fmt.Fprintf(p.Log, "Push failed, trying again in %v: %s\n", rest.Round(10*time.Millisecond), sysutil.Printable(err.Error()))
		}
		if !sysutil.Sleep(ctx, rest) {
			return nil
		}
	}
}

func (p Pusher) register(ctx context.Context) error {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: p.Client.node, Labels: map[string]string{}}}
	if len(validation.IsValidLabelValue(node.Name)) == 0 {
		node.Labels[corev1.LabelHostname] = node.Name
	}
	if err := p.Source.Describe(ctx, node); err != nil {
		return err
	}
	if p.Cores > 0 {
		node.Status.Capacity = cpuCapacity(int(p.Cores))
	}
	err := p.Client.register(ctx, node)
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	if err == nil {
		fmt.Fprintf(p.Log, "Registered node %s.\n", node.Name)
	}
	return err
}

func cpuCapacity(cores int) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: *resource.NewQuantity(int64(cores), resource.DecimalSI)}
}

// isMissingNode is false for the 404 of a server that takes no stats, which must not be left a Node.
func isMissingNode(err error) bool {
	refusal, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && apierrors.IsNotFound(err) && refusal.ErrStatus.Details != nil && refusal.ErrStatus.Details.Kind == "nodes"
}

// mayPass reports whether the server, or a relayed kubelet, seems only to be away or busy.
func mayPass(err error) bool {
	if refusal, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return refusal.ErrStatus.Code >= http.StatusInternalServerError || refusal.ErrStatus.Code == http.StatusTooManyRequests
	}
	_, unreachable := errors.AsType[*url.Error](err)
	return unreachable
}
