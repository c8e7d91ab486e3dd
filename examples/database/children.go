package database

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/event"
)

func childMeta(db *Database, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: db.Namespace, Name: name, Labels: map[string]string{"database": db.Name}}
}

// keep creates or updates a child.
func (r *reconciler) keep(ctx context.Context, db *Database, child client.Object, set func()) (created bool, err error) {
	result, err := controllerutil.CreateOrUpdate(ctx, r.Client, child, func() error {
		set()
		return ctrl.SetControllerReference(db, child, r.Scheme())
	})
	if r.variant == IgnoresAlreadyExists {
		err = client.IgnoreAlreadyExists(err)
	}
	return result == controllerutil.OperationResultCreated, err
}

// keepCredentials returns a checksum of the password, by which the pods restart when that changes.
func (r *reconciler) keepCredentials(ctx context.Context, db *Database) (checksum string, err error) {
	secret := &corev1.Secret{ObjectMeta: childMeta(db, db.Name)}
	created, err := r.keep(ctx, db, secret, func() {
		if r.variant == PasswordInMemory {
			secret.Data = map[string][]byte{"password": []byte(r.password)}
		} else if secret.Data == nil {
			secret.Data = map[string][]byte{"password": []byte(rand.Text())}
		}
	})
	checksum = fmt.Sprintf("%.8x", sha256.Sum256(secret.Data["password"]))
	if err != nil || r.variant == HalfDone && !created {
		return checksum, err
	}
	settings := &corev1.ConfigMap{ObjectMeta: childMeta(db, db.Name)}
	_, err = r.keep(ctx, db, settings, func() { settings.Data = map[string]string{"passwordChecksum": checksum} })
	return checksum, err
}

func (r *reconciler) keepVolumes(ctx context.Context, db *Database) error {
	prefix := db.Name + "-data-"
	for i := range db.Spec.Replicas {
		claim := &corev1.PersistentVolumeClaim{ObjectMeta: childMeta(db, fmt.Sprint(prefix, i))}
		if _, err := r.keep(ctx, db, claim, func() {
			claim.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
			claim.Spec.Resources.Requests = corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}
		}); err != nil {
			return err
		}
	}
	claims := &corev1.PersistentVolumeClaimList{}
	labels := client.MatchingLabels{"database": db.Name}
	if err := r.List(ctx, claims, client.InNamespace(db.Namespace), labels); err != nil {
		return err
	}
	for _, claim := range claims.Items {
		i, _ := strconv.Atoi(strings.TrimPrefix(claim.Name, prefix))
		if i < int(db.Spec.Replicas) || claim.DeletionTimestamp != nil {
			continue
		}
		if err := r.deleteFor(ctx, db, &claim); err != nil {
			return err
		}
	}
	return nil
}

// keepAgent lets the server name the pod, so nothing but a consistent read stands between it and a second one.
func (r *reconciler) keepAgent(ctx context.Context, db *Database) error {
	reader := r.uncached
	if r.variant == TrustsCache || r.variant == TrustsError {
		reader = r.Client
	}
	agents, labels := &corev1.PodList{}, map[string]string{"agent-of": db.Name}
	if err := reader.List(ctx, agents, client.InNamespace(db.Namespace), client.MatchingLabels(labels)); err != nil {
		return err
	}
	if len(agents.Items) > 0 {
		delete(r.startedAgents, db.UID)
		return nil
	}
	if r.variant == TrustsError && r.startedAgents[db.UID] {
		return nil
	}
	agent := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: db.Namespace, GenerateName: db.Name + "-agent-", Labels: labels},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "agent", Image: "busybox"}}},
	}
	if err := ctrl.SetControllerReference(db, agent, r.Scheme()); err != nil {
		return err
	}
	err := r.Create(ctx, agent)
	r.startedAgents[db.UID] = err == nil
	return err
}

func (r *reconciler) keepService(ctx context.Context, db *Database) error {
	service := &corev1.Service{ObjectMeta: childMeta(db, db.Name)}
	if db.Spec.Exposed {
		_, err := r.keep(ctx, db, service, func() {
			if service.Spec.Ports == nil {
				service.Spec.Selector, service.Spec.Ports = service.Labels, []corev1.ServicePort{{Port: 5432}}
			}
		})
		return err
	}
	if err := r.Get(ctx, client.ObjectKeyFromObject(service), service); err != nil || r.variant == LeavesService {
		return client.IgnoreNotFound(err)
	}
	return r.deleteFor(ctx, db, service)
}

func (r *reconciler) keepDeployment(ctx context.Context, db *Database, checksum string) (*appsv1.Deployment, error) {
	deployment := &appsv1.Deployment{ObjectMeta: childMeta(db, db.Name)}
	_, err := r.keep(ctx, db, deployment, func() {
		if deployment.Spec.Selector == nil {
			deployment.Spec.Selector = &metav1.LabelSelector{MatchLabels: deployment.Labels}
			deployment.Spec.Template.Labels = deployment.Labels
			deployment.Spec.Template.Spec.Containers = []corev1.Container{{Name: "database", Image: "postgres"}}
		}
		deployment.Spec.Replicas = new(db.Spec.Replicas)
		deployment.Spec.Template.Annotations = map[string]string{"example.com/checksum": checksum}
	})
	return deployment, err
}

// directoryEntry is named NAMESPACE.NAME.
func directoryEntry(db types.NamespacedName) *corev1.ConfigMap {
	name := db.Namespace + "." + db.Name
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespacePublic, Name: name}}
}

// onEntryDeleted brings a pass for the Database of a directory entry, which cannot be its owner.
func onEntryDeleted(_ context.Context, e event.DeleteEvent, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) {
	namespace, name, found := strings.Cut(e.Object.GetName(), ".")
	if found && e.Object.GetNamespace() == metav1.NamespacePublic {
		queue.Add(ctrl.Request{NamespacedName: types.NamespacedName{Namespace: namespace, Name: name}})
	}
}

func (r *reconciler) keepEntry(ctx context.Context, db *Database) error {
	entry := directoryEntry(client.ObjectKeyFromObject(db))
	if err := r.Get(ctx, client.ObjectKeyFromObject(entry), entry); !apierrors.IsNotFound(err) {
		return err
	}
	return r.Create(ctx, entry)
}
