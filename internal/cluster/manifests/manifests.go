// Package manifests loads files of objects into a registry: manifests as people write them, and dumps as
// kubectl prints them. Start reading at [Load]; read.go finds the objects, write.go writes one,
// uids.go keeps the links between those of a dump, and dumps.go keeps a dump from decaying.
package manifests

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/mini-apiserver/mini-apiserver/registry"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

const (
	writesAtOnce     = 32 // they share commits
	errsShown        = 10
	progressInterval = 2 * time.Second
)

// Target is what a load must know of the cluster that it goes into.
type Target struct {
	// DataLasts has the whole load tried on a copy first, so that a bad document leaves nothing behind.
	DataLasts bool
	// Controllers names those that will run. A dump is completed and marked so that they leave it as it is.
	Controllers []string
}

// Load applies files and folders to a registry that was prepared with these options. It starts that only after any trial.
func Load(ctx context.Context, r *registry.Registry, options registry.Options, paths []string, target Target) error {
	log := cmp.Or(options.Log, zap.NewNop())
	progress := &rate.Sometimes{Interval: progressInterval}
	progress.Do(func() {}) // a short load says nothing

	documents, err := Reader{Stdin: os.Stdin, Command: "mini-apiserver serve --load -"}.Read(paths...)
	if err == nil {
		var errs []error
		for _, d := range documents {
			errs = append(errs, d.loadable())
		}
		err = summarize(errs)
	}
	if err != nil {
		return fmt.Errorf("nothing was loaded: %w", err)
	}
	if len(documents) == 0 {
		return nil
	}
	pass := func(activity string, into *registry.Registry, warnings *zap.Logger) error {
		if err := into.Start(); err != nil {
			return err
		}
		l := &loader{
			registry: into, warnings: warnings, controllers: target.Controllers,
			needsAccounts: r.Profile().AdmissionEnabled("ServiceAccount"),
			mapsServices:  len(options.WebhookServices)+len(options.WebhookHandlers) > 0,
		}
		return l.run(ctx, documents, func(done int) {
			progress.Do(func() { log.Info(activity, zap.Int("done", done), zap.Int("objects", len(documents))) })
		})
	}

	if !target.DataLasts {
		if err := pass("loading manifests", r, log); err != nil {
			return fmt.Errorf("nothing was loaded: %w", err)
		}
		return nil
	}
	options.Backend, options.Replicas, options.Log = storage.NewMemory(r.Store().Snapshot()), nil, nil
	scratch, err := registry.Open(ctx, options)
	if err != nil {
		return err
	}
	if err := errors.Join(pass("checking manifests", scratch, zap.NewNop()), scratch.Close()); err != nil {
		return fmt.Errorf("nothing was loaded: %w", err)
	}
	if err := pass("loading manifests", r, log); err != nil {
		return fmt.Errorf("the load stopped part of the way, and can be run again: %w", err)
	}
	return nil
}

// Restore writes documents that have been read already, and goes on past those that are refused.
// It may call refused concurrently. Controllers names those that will act on the objects.
func Restore(
	ctx context.Context, r *registry.Registry, documents []*Document, controllers []string, refused func(*Document, error),
) error {
	l := &loader{registry: r, warnings: zap.NewNop(), controllers: controllers, refused: refused}
	return l.run(ctx, documents, func(int) {})
}

// loader is one pass over the documents.
type loader struct {
	registry *registry.Registry
	warnings *zap.Logger
	// refused, if set, takes the errors of single documents, which then end nothing.
	refused func(*Document, error)
	warned  sync.Map // by text
	// mapsServices says that a conversion webhook which names a Service may be reachable.
	mapsServices bool
	// needsAccounts says that admission wants each namespace's default ServiceAccount, which no controller has made yet.
	needsAccounts bool
	// controllers names those that will act on what is loaded.
	controllers []string

	resources map[schema.GroupVersionKind]registry.Resource
	hasStatus map[schema.GroupVersionResource]bool
	// hasQuota holds the namespaces that the load gives a ResourceQuota.
	hasQuota map[string]bool
	// hasPolicy is set if the load has an admission policy or a binding.
	hasPolicy bool
	// uids maps those in dumps to those of the same objects here.
	uids map[types.UID]types.UID
}

func (l *loader) run(ctx context.Context, documents []*Document, report func(done int)) error {
	l.discover()
	documents, err := l.withoutTerminating(ctx, l.withoutUnstorable(documents))
	if err != nil {
		return err
	}
	l.hasQuota = map[string]bool{}
	for _, d := range documents {
		if d.Kind == "ResourceQuota" {
			l.hasQuota[d.namespace()] = true
		}
		if d.GroupVersionKind().Group == admissionregistrationv1.GroupName && strings.Contains(d.Kind, "AdmissionPolicy") {
			l.hasPolicy = true
		}
	}
	if err := l.matchUIDs(ctx, documents); err != nil {
		return err
	}
	if documents, err = l.preserve(ctx, documents); err != nil {
		return err
	}
	done := 0
	for _, batch := range batches(documents) {
		if err := l.prepareNamespaces(ctx, batch); err != nil {
			return err
		}
		errs := make([]error, len(batch))
		var writes errgroup.Group
		writes.SetLimit(writesAtOnce)
		for i, d := range batch {
			writes.Go(func() error {
				if err := l.write(ctx, d); err != nil && l.refused != nil {
					l.refused(d, err)
				} else {
					errs[i] = d.blame(err)
				}
				return ctx.Err()
			})
			done++
			report(done)
		}
		if err := cmp.Or(writes.Wait(), summarize(errs)); err != nil {
			return err
		}
		if batch[0].Kind == crdKind {
			l.discover()
		}
	}
	for _, d := range documents {
		if err := l.resumeDeletion(ctx, d); err != nil {
			return d.blame(err)
		}
	}
	return l.markAbsentSources(ctx, documents)
}

func summarize(errs []error) error {
	errs = slices.DeleteFunc(errs, func(err error) bool { return err == nil })
	if more := len(errs) - errsShown; more > 0 {
		errs = append(errs[:errsShown], fmt.Errorf("and %d more", more))
	}
	return errors.Join(errs...)
}

const crdKind = "CustomResourceDefinition"

// stageOf puts first what the admission of other objects reads. Quotas come last, as they refuse everything
// until a controller has counted their usage.
func stageOf(kind string) int {
	switch kind {
	case crdKind:
		return 0
	case "Namespace":
		return 1
	case "ServiceAccount", "LimitRange", "PriorityClass", "RuntimeClass", "StorageClass", "IngressClass":
		return 2
	case "ResourceQuota":
		return 4
	default:
		return 3
	}
}

// batches returns groups of documents that can be written together. An object that is given again waits its turn.
func batches(documents []*Document) [][]*Document {
	type turn struct{ stage, repeat int }
	groups, seen := map[turn][]*Document{}, map[identity]int{}
	for _, d := range documents {
		t := turn{stageOf(d.Kind), seen[d.identity()]}
		seen[d.identity()]++
		groups[t] = append(groups[t], d)
	}
	var ordered [][]*Document
	for _, t := range slices.SortedFunc(maps.Keys(groups), func(a, b turn) int { return cmp.Or(a.stage-b.stage, a.repeat-b.repeat) }) {
		ordered = append(ordered, groups[t])
	}
	return ordered
}
