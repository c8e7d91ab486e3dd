// Package check tells whether a cluster would run a set of manifests. It applies them to a throw-away cluster for each
// release, lets the controllers work, and traces all that goes wrong to a line of a file. It never uses the network.
//
// Start reading at [Run], then rehearsal.go.
package check

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/mini-apiserver/mini-apiserver/internal/cluster/manifests"
	"github.com/mini-apiserver/mini-apiserver/internal/profile"
)

// Options say what to check, and against what.
type Options struct {
	Checked []*manifests.Document
	// With is what the cluster has already.
	With []*manifests.Document
	// Releases are Kubernetes versions. The default is the newest.
	Releases     []string
	FeatureGates string
	// Namespace is that of objects which name none. The default is "default".
	Namespace string
	// AssumeSecrets makes a missing Secret a warning.
	AssumeSecrets bool
	// Strict makes the checked files' warnings problems.
	Strict bool
}

// Run returns all that is wrong. An error means that it could not check.
func Run(ctx context.Context, options Options) (*Report, error) {
	options.Namespace = cmp.Or(options.Namespace, "default")
	if len(options.Releases) == 0 {
		options.Releases = []string{""}
	}
	var rehearsals []*rehearsal
	for _, release := range options.Releases {
		chosen := profile.Options{KubernetesVersion: release, FeatureGates: options.FeatureGates}
		p, err := profile.New(chosen)
		if err != nil {
			return nil, err
		}
		name := fmt.Sprint("1.", p.Minor())
		if !slices.ContainsFunc(rehearsals, func(r *rehearsal) bool { return r.release == name }) {
			rehearsals = append(rehearsals, newRehearsal(options, chosen, name))
		}
	}

	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, r := range rehearsals {
		group.Go(func() error { return r.run(ctx) })
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return newReport(options, rehearsals), nil
}
