package engine

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strconv"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/mini-apiserver/mini-apiserver/internal/codec"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// errTryAgain ends an attempt that has lost a race.
var errTryAgain = errors.New("the write lost a race")

// attempt runs a write from its start, with no lock held, until it does not lose a race.
func (c *call) attempt(dryRun []string, options runtime.Object, try func(w *kind.Write) (Response, error)) (Response, error) {
	for {
		response, err := tryOrUndo(&kind.Write{Call: c.Call, DryRun: len(dryRun) > 0, Options: options}, try)
		if err == nil {
			return response, nil
		}
		if !errors.Is(err, errTryAgain) {
			return Response{}, err
		}
		if c.Context.Err() != nil {
			return Response{}, apierrors.NewTimeoutError("the write kept conflicting with others and was not made", 0)
		}
		if err := c.engine.sync(c.Context); err != nil {
			return Response{}, err
		}
	}
}

// tryOrUndo takes back the effects of an attempt that fails or panics.
func tryOrUndo(w *kind.Write, try func(w *kind.Write) (Response, error)) (Response, error) {
	defer func() {
		for _, undo := range slices.Backward(w.Undo) {
			undo()
		}
		for _, done := range w.Done {
			done()
		}
	}()
	response, err := try(w)
	if err == nil {
		w.Undo = nil
	}
	return response, err
}

func run(hook kind.Hook, w *kind.Write) error {
	if hook == nil {
		return nil
	}
	return hook(w)
}

// save commits w.Object in place of current, which is nil for a create. If that changes nothing,
// the object keeps its revision and no watcher hears of it.
func (c *call) save(w *kind.Write, current *storage.Record) (Object, error) {
	value, err := c.encodeWithinLimits(w)
	if err != nil {
		return Object{}, err
	}
	if current != nil && (bytes.Equal(value, current.Value) || changesOnlyManagerTimes(w, value, current.Value)) {
		return c.keep(w, current)
	}
	if w.DryRun {
		return c.serve(&storage.Record{Key: w.Key(), Revision: kind.RevisionOf(w.Object), Value: value})
	}

	w.Stage(w.Key(), value)
	revision, err := c.commit(w, current)
	if err != nil {
		return Object{}, err
	}
	w.Object.SetResourceVersion(strconv.FormatInt(revision, 10))
	record := c.engine.store.Get(w.Key()) // preferred, so that readers share what is derived from it
	if record == nil || record.Revision != revision {
		record = &storage.Record{Key: w.Key(), Revision: revision, Value: value}
	}
	c.committed(w)
	object, err := c.serve(record)
	if object.record == record {
		object.decoded = w.Object
	}
	return object, err
}

// keep leaves the object as it is, and commits what else was staged.
func (c *call) keep(w *kind.Write, current *storage.Record) (Object, error) {
	if len(w.Txn.Write) > 0 && !w.DryRun {
		if _, err := c.commit(w, current); err != nil {
			return Object{}, err
		}
	}
	return c.serve(current)
}

// remove deletes current for good, and returns the revision of that.
func (c *call) remove(w *kind.Write, current *storage.Record) (int64, error) {
	if w.DryRun {
		return current.Revision, nil
	}
	w.Txn.Write = nil // what was staged for an object that lives on
	if err := run(c.Kind.Deletion.Release, w); err != nil {
		return 0, err
	}
	w.Stage(w.Key(), nil)
	revision, err := c.commit(w, current)
	if err == nil {
		c.committed(w)
	}
	return revision, err
}

// commit writes what is staged, provided that the object is still current.
func (c *call) commit(w *kind.Write, current *storage.Record) (int64, error) {
	if current == nil {
		w.Expect(w.Key(), 0)
	} else {
		w.Expect(w.Key(), current.Revision)
	}
	revision, err := c.engine.store.Commit(c.Context, w.Txn)
	if errors.Is(err, storage.ErrConflict) {
		return 0, errTryAgain
	}
	if err == nil || errors.Is(err, storage.ErrUnknownOutcome) {
		w.Undo = nil
	}
	return revision, storageError(err)
}

func (c *call) committed(w *kind.Write) {
	if c.Kind.Committed == nil {
		return
	}
	w.Context = context.WithoutCancel(w.Context)
	if err := errors.Join(c.engine.sync(c.Context), c.Kind.Committed(w)); err != nil {
		c.engine.config.Settings.Log.Warn("the work that follows a write failed",
			zap.Stringer("resource", c.Kind.GroupResource()), zap.String("name", w.Name), zap.Error(err))
	}
}

// changesOnlyManagerTimes spots a write whose changes were all undone by defaults or by the strategy,
// after the field manager had already stamped it.
func changesOnlyManagerTimes(w *kind.Write, value, oldValue []byte) bool {
	is, was := codec.View(value).Get("metadata.managedFields"), codec.View(oldValue).Get("metadata.managedFields")
	if !bytes.Equal(value[:is.Index], oldValue[:was.Index]) ||
		!bytes.Equal(value[is.Index+len(is.Raw):], oldValue[was.Index+len(was.Raw):]) {
		return false
	}
	entries, oldEntries := codec.ManagedFields(w.Object), codec.ManagedFields(w.Old)
	if len(entries) != len(oldEntries) {
		return false
	}
	type identity struct {
		manager, apiVersion, subresource string
		operation                        metav1.ManagedFieldsOperationType
	}
	identify := func(e *metav1.ManagedFieldsEntry) identity {
		return identity{e.Manager, e.APIVersion, e.Subresource, e.Operation}
	}
	before := map[identity]*metav1.ManagedFieldsEntry{}
	for i := range oldEntries {
		before[identify(&oldEntries[i])] = &oldEntries[i]
	}
	restamped := false
	for i := range entries {
		entry, old := &entries[i], before[identify(&entries[i])]
		if old == nil || !bytes.Equal(entry.FieldsV1.GetRawBytes(), old.FieldsV1.GetRawBytes()) {
			return false
		}
		restamped = restamped || !entry.Time.Equal(old.Time)
	}
	return restamped
}
