// Package operator is a small controller-runtime operator. For each Website it runs a Deployment, and keeps a claim
// on the host name in a directory that all websites share. Start reading at operator_test.go.
package operator

import (
	"context"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

const (
	// Namespace holds the directory, and the Lease by which the operator's replicas elect a leader.
	Namespace = "kube-system"
	// Directory is the ConfigMap that maps each host to its website.
	Directory = "website-hosts"

	finalizer  = "example.com/directory"
	renewEvery = time.Hour
)

// SetUp adds the operator to a manager.
func SetUp(manager ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(manager).For(&Website{}).Owns(&appsv1.Deployment{}).Complete(reconciler{manager.GetClient()})
}

type reconciler struct{ client.Client }

func (r reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	site := &Website{}
	if err := r.Get(ctx, request.NamespacedName, site); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if site.DeletionTimestamp != nil {
		return ctrl.Result{}, r.finalize(ctx, site)
	}
	if controllerutil.AddFinalizer(site, finalizer) {
		return ctrl.Result{}, r.Update(ctx, site) // its event brings the next step
	}

	deployment, err := r.deploy(ctx, site)
	if err != nil {
		return ctrl.Result{}, err
	}
	status := WebsiteStatus{site.Generation, deployment.Status.ReadyReplicas, site.Status.RenewedAt}
	if time.Since(status.RenewedAt.Time) >= renewEvery {
		if err := r.claim(ctx, site, map[string]string{site.Spec.Host: request.String()}); err != nil {
			return ctrl.Result{}, err
		}
		status.RenewedAt = metav1.Now()
	}
	if status != site.Status {
		site.Status = status
		if err := r.Status().Update(ctx, site); err != nil {
			return ctrl.Result{}, err
		}
	}
	return ctrl.Result{RequeueAfter: time.Until(status.RenewedAt.Add(renewEvery))}, nil
}

func (r reconciler) deploy(ctx context.Context, site *Website) (*appsv1.Deployment, error) {
	deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: site.Namespace, Name: site.Name}}
	_, err := controllerutil.CreateOrUpdate(ctx, r.Client, deployment, func() error {
		if deployment.Spec.Selector == nil {
			labels := map[string]string{"website": site.Name}
			deployment.Spec.Selector = &metav1.LabelSelector{MatchLabels: labels}
			deployment.Spec.Template.Labels = labels
			deployment.Spec.Template.Spec.Containers = []corev1.Container{{Name: "web", Image: "nginx"}}
		}
		deployment.Spec.Replicas = new(site.Spec.Replicas)
		return ctrl.SetControllerReference(site, deployment, r.Scheme())
	})
	return deployment, err
}

// claim applies as a field manager of the website's own, so that applying no hosts removes just its entry.
func (r reconciler) claim(ctx context.Context, site *Website, hosts map[string]string) error {
	return r.Apply(ctx, corev1apply.ConfigMap(Directory, Namespace).WithData(hosts), client.FieldOwner(site.UID))
}

// finalize does what an owner reference cannot: the directory outlives the website.
func (r reconciler) finalize(ctx context.Context, site *Website) error {
	if !controllerutil.RemoveFinalizer(site, finalizer) {
		return nil
	}
	if err := r.claim(ctx, site, nil); err != nil {
		return err
	}
	return client.IgnoreNotFound(r.Update(ctx, site))
}
