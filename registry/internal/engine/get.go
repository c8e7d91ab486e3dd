package engine

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// revisionTimeout is how long a read waits for a resourceVersion that the store has not reached.
const revisionTimeout = 3 * time.Second

// Get returns an object, or what one of its subresources shows.
func (e *Engine) Get(ctx context.Context, request Request, options metav1.GetOptions) (Response, error) {
	c, err := e.begin(ctx, request, "get")
	if err != nil {
		return Response{}, err
	}
	if response, served, err := c.serveRaw("get", Body{}); served {
		return response, err
	}
	if c.Kind.Compute != nil {
		return c.getComputed()
	}
	if _, err := c.reach(options.ResourceVersion); err != nil {
		return Response{}, err
	}
	record := e.store.Get(c.Key())
	if record == nil {
		return Response{}, c.errNotFound()
	}
	object, err := c.serve(record)
	if err == nil && c.sub != nil && c.sub.Scale != nil {
		return c.serveScale(object)
	}
	return Response{Code: http.StatusOK, Object: object}, err
}

func (c *call) getComputed() (Response, error) {
	list, err := c.list(metav1.ListOptions{})
	if err != nil {
		return Response{}, err
	}
	if len(list.Items) == 0 {
		return Response{}, c.errNotFound()
	}
	return Response{Code: http.StatusOK, Object: list.Items[0]}, nil
}

// parseVersion returns the revision that a resourceVersion stands for. Zero means any.
func parseVersion(resourceVersion string) (int64, error) {
	if resourceVersion == "" {
		return 0, nil
	}
	revision, err := strconv.ParseUint(resourceVersion, 10, 63)
	if err != nil {
		return 0, fmt.Errorf("invalid resource version: %q", resourceVersion)
	}
	return int64(revision), nil
}

// reach waits a little for the store to reach a resourceVersion, and returns it as a revision.
func (c *call) reach(resourceVersion string) (int64, error) {
	revision, err := parseVersion(resourceVersion)
	if err != nil || revision <= c.engine.store.Revision() {
		return revision, err
	}
	ctx, cancel := context.WithTimeout(c.Context, revisionTimeout)
	defer cancel()
	if c.engine.store.WaitFor(ctx, revision) != nil {
		return 0, errTooNew(revision, c.engine.store.Revision())
	}
	return revision, nil
}
