package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// storedRelease is how the data remembers its Kubernetes.
type storedRelease struct {
	Release      string `json:"release"`
	FeatureGates string `json:"featureGates,omitempty"`
}

// unrecordedRelease is that of data from before releases could be chosen.
const unrecordedRelease = "1.37"

var releaseKey = storage.Key{Resource: kind.PrivatePrefix + "release", Name: "kubernetes"}

// settleRelease settles the profile between the options, the data and the other replicas.
func (e *Engine) settleRelease(ctx context.Context) error {
	record := e.store.Get(releaseKey)
	p, stored, err := e.resumeProfile(record)
	if err == nil && e.config.Replicas != nil {
		err = e.config.Replicas.Agree(ctx, p.Key().String())
	}
	if err != nil {
		return err
	}
	e.config.Settings.Profile, e.config.Catalog = p, e.config.Catalog.inRelease(p)
	if record != nil {
		e.releaseRevision.Store(record.Revision)
	}
	if wanted := (storedRelease{p.Release(), p.NamedGates()}); wanted != stored {
		e.newRelease = &wanted
	}
	return nil
}

// ChangesRelease reports whether [Engine.Start] gives the data a release or gates that it did not have.
func (e *Engine) ChangesRelease() bool { return e.newRelease != nil }

// recordRelease comes before any other write, since data without the record counts as unrecordedRelease.
func (e *Engine) recordRelease(ctx context.Context) error {
	if e.newRelease == nil {
		return nil
	}
	value, _ := json.Marshal(e.newRelease) // it has only strings
	old := e.store.Get(releaseKey)
	revision, err := e.store.Commit(ctx, storage.Txn{
		Expect: map[storage.Key]int64{releaseKey: e.releaseRevision.Load()}, Write: map[storage.Key][]byte{releaseKey: value},
	})
	if errors.Is(err, storage.ErrConflict) { // another replica was first
		return e.checkRelease()
	}
	if err == nil && old != nil {
		e.config.Settings.Log.Info("the data's Kubernetes has changed",
			zap.Reflect("from", json.RawMessage(old.Value)), zap.Reflect("to", e.newRelease))
	}
	e.releaseRevision.Store(revision)
	return err
}

func (e *Engine) resumeProfile(record *storage.Record) (p profile.Profile, stored storedRelease, err error) {
	switch {
	case record != nil:
		if err := json.Unmarshal(record.Value, &stored); err != nil {
			return p, stored, fmt.Errorf("read the data's Kubernetes release: %w", err)
		}
	case e.store.Count("namespaces", "") > 0:
		stored.Release = unrecordedRelease
	default:
		p, err = profile.New(e.config.Profile)
		return p, stored, err
	}
	p, err = profile.Resume(e.config.Profile, stored.Release, stored.FeatureGates)
	return p, stored, err
}

// checkRelease stops a replica that was away, and so not asked, while another changed the data's release or gates.
func (e *Engine) checkRelease() error {
	if e.config.Replicas == nil {
		return nil
	}
	record := e.store.Get(releaseKey)
	if record == nil || record.Revision == e.releaseRevision.Load() {
		return nil
	}
	var stored storedRelease
	err := json.Unmarshal(record.Value, &stored)
	current, _ := profile.New(profile.Options{KubernetesVersion: stored.Release, FeatureGates: stored.FeatureGates})
	if err != nil || current.Key() != e.config.Settings.Profile.Key() {
		return apierrors.NewServiceUnavailable("another replica has changed the data's Kubernetes release or gates: restart this one")
	}
	e.releaseRevision.Store(record.Revision)
	return nil
}
