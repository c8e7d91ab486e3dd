// Package bugs is a controller in which one of three bugs can be planted. Each passes a plain test, and servertest
// catches each. The controller starts one worker Pod for a Backup, and checks that the worker is still there.
//
// To read a report: go test ./bugs -run Harness -plant duplicate-child
package bugs

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Bug is a mistake that the controller can make. With none, it is correct.
type Bug string

// The bugs.
const (
	// DuplicateChild lets the server name the worker, so a retry makes a second one.
	DuplicateChild Bug = "duplicate-child"
	// TrustedCache gives a backup up because its cache does not hold the worker.
	TrustedCache Bug = "trusted-cache"
	// HotLoop counts its checks in the status, and each count causes the next check.
	HotLoop Bug = "hot-loop"
)

// firstCheckAfter seems ample time for any cache to learn of a new worker.
const firstCheckAfter = 5 * time.Second

// SetUp adds the controller to a manager.
func SetUp(manager ctrl.Manager, bug Bug) error {
	if _, err := manager.GetCache().GetInformer(context.Background(), &corev1.Pod{}); err != nil {
		return err
	}
	return ctrl.NewControllerManagedBy(manager).For(&Backup{}).Complete(reconciler{manager.GetClient(), manager.GetAPIReader(), bug})
}

type reconciler struct {
	client.Client
	uncached client.Reader
	bug      Bug
}

func (r reconciler) Reconcile(ctx context.Context, request ctrl.Request) (result ctrl.Result, err error) {
	backup := &Backup{}
	if err := r.Get(ctx, request.NamespacedName, backup); err != nil || backup.Status.Phase == "Lost" {
		return result, client.IgnoreNotFound(err)
	}
	before := backup.Status
	if before.Worker == "" {
		err = r.startWorker(ctx, backup)
	} else if wait := time.Until(before.StartedAt.Add(firstCheckAfter)); wait > 0 {
		result.RequeueAfter = wait
	} else {
		err = r.checkWorker(ctx, backup)
	}
	if err != nil || backup.Status == before {
		return result, err
	}
	return result, r.Status().Update(ctx, backup)
}

func (r reconciler) startWorker(ctx context.Context, backup *Backup) error {
	worker := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: backup.Namespace, Name: backup.Name + "-worker"},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "backup", Image: "busybox"}}},
	}
	if r.bug == DuplicateChild {
		worker.Name, worker.GenerateName = "", backup.Name+"-"
	}
	if err := ctrl.SetControllerReference(backup, worker, r.Scheme()); err != nil {
		return err
	}
	if err := r.Create(ctx, worker); client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	backup.Status = BackupStatus{Phase: "Starting", Worker: worker.Name, StartedAt: metav1.Now()}
	return nil
}

func (r reconciler) checkWorker(ctx context.Context, backup *Backup) error {
	key := client.ObjectKey{Namespace: backup.Namespace, Name: backup.Status.Worker}
	err := r.Get(ctx, key, &corev1.Pod{})
	if apierrors.IsNotFound(err) && r.bug != TrustedCache {
		err = r.uncached.Get(ctx, key, &corev1.Pod{})
	}
	backup.Status.Phase = "Running"
	if apierrors.IsNotFound(err) {
		backup.Status.Phase = "Lost"
	}
	if r.bug == HotLoop {
		backup.Status.Checks++
	}
	return client.IgnoreNotFound(err)
}
