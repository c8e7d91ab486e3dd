package engine

import (
	"context"
	"errors"
	"net/http"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/authorizer"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// cluster is the engine as a [kind.Cluster].
type cluster struct{ engine *Engine }

func (e *Engine) cluster() cluster { return cluster{e} }

func (c cluster) Settings() *kind.Settings { return &c.engine.config.Settings }
func (c cluster) Store() *storage.Store    { return c.engine.store }

func (c cluster) Kind(resource schema.GroupVersionResource) *kind.Kind {
	return c.engine.kind(resource)
}

func (c cluster) KindFor(gvk schema.GroupVersionKind) *kind.Kind {
	type index map[schema.GroupVersionKind]schema.GroupVersionResource
	resources, _ := kind.Cached(c, c.engine.config.Catalog.custom.CRDs, func(storage.View) (index, error) {
		resources := index{}
		for _, r := range c.engine.Resources() {
			if r.Stored != "" {
				resources[r.GroupVersion.WithKind(r.Kind)] = r.GroupVersion.WithResource(r.Name)
			}
		}
		return resources, nil
	})
	return c.Kind(resources[gvk])
}

func (c cluster) Convert(ctx context.Context, object kind.Object, from, to *kind.Kind) (kind.Object, error) {
	return c.engine.convert(ctx, object, from, to)
}

func (c cluster) Equivalent(to *kind.Kind, resource schema.GroupVersionResource) *kind.Kind {
	if to.Custom != nil && resource.GroupResource() == to.GroupResource() {
		return to.Custom.Version(resource.Version)
	}
	if other := c.engine.kind(resource); other != nil && other.Stored() == to.Stored() {
		return other
	}
	return nil
}

func (c cluster) Authorize(access kind.Access) error { return authorizer.Authorize(c, access) }

func (c cluster) State(key any, create func() any) any {
	value, found := c.engine.state.Load(key)
	if !found {
		value, _ = c.engine.state.LoadOrStore(key, create())
	}
	return value
}

func (c cluster) begin(ctx context.Context, target kind.Target, verb string) (call *call, dryRun []string, err error) {
	request := Request{
		Resource: target.Resource, Subresource: target.Subresource, Namespace: target.Namespace, Name: target.Name,
		User: target.User, Manager: target.Manager,
	}
	if request.User.Username == "" {
		request.User = authenticationv1.UserInfo{Username: user.APIServerUser, Groups: []string{user.SystemPrivilegedGroup}}
	}
	if request.Manager == "" {
		request.Manager = "kube-apiserver"
	}
	if verb == "create" && target.Subresource == "" {
		request.Name = ""
	}
	if call, err = c.engine.beginAs(ctx, target.Kind, request, verb); err != nil {
		return nil, nil, err
	}
	call.unadmitted = target.Unadmitted
	if target.DryRun {
		dryRun = []string{metav1.DryRunAll}
	}
	return call, dryRun, nil
}

func (c cluster) Create(ctx context.Context, target kind.Target, object kind.Object) error {
	call, dryRun, err := c.begin(ctx, target, "create")
	if err == nil {
		_, err = call.create(Body{Object: object}, metav1.CreateOptions{DryRun: dryRun})
	}
	return err
}

func (c cluster) Update(ctx context.Context, target kind.Target, edit kind.Hook) (kind.Object, error) {
	call, dryRun, err := c.begin(ctx, target, "update")
	if err != nil {
		return nil, err
	}
	return call.decoded(call.update(metav1.UpdateOptions{DryRun: dryRun}, func(w *kind.Write, f form, _ Object) (kind.Object, error) {
		if err := call.edit(w, edit); err != nil {
			return nil, err
		}
		f.setDefaults(w.Object)
		return call.fieldManager(f).track(w.Old, w.Object, ""), nil
	}))
}

func (c cluster) Amend(ctx context.Context, target kind.Target, edit kind.Hook) (kind.Object, error) {
	call, dryRun, err := c.begin(ctx, target, "update")
	if err != nil {
		return nil, err
	}
	return call.decoded(call.attempt(dryRun, &metav1.UpdateOptions{DryRun: dryRun}, func(w *kind.Write) (Response, error) {
		record, _, err := call.loadOld(w)
		if err != nil {
			return Response{}, err
		}
		response := Response{Code: http.StatusOK}
		if err = call.edit(w, edit); errors.Is(err, kind.ErrUnchanged) {
			response.Object, err = call.keep(w, record)
		} else if err == nil {
			response.Object, err = call.saveOrRemove(w, record)
		}
		return response, err
	}))
}

func (c cluster) Delete(ctx context.Context, target kind.Target, options metav1.DeleteOptions) error {
	call, dryRun, err := c.begin(ctx, target, "delete")
	if err != nil {
		return err
	}
	if dryRun != nil {
		options.DryRun = dryRun
	}
	_, err = call.delete(options)
	return err
}

// edit lets a hook change a copy of w.Old.
func (c *call) edit(w *kind.Write, edit kind.Hook) error {
	if w.Old == nil {
		return c.errNotFound()
	}
	w.Object = w.Old.DeepCopyObject().(kind.Object)
	return edit(w)
}

func (c *call) decoded(response Response, err error) (kind.Object, error) {
	if err != nil {
		return nil, err
	}
	return response.Object.readOnly()
}
