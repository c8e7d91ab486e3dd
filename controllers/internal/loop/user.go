package loop

import (
	"context"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
)

// User is who a controller writes as. RBAC is not asked, but policies and webhooks often exempt users by name or group.
type User = authenticationv1.UserInfo

// ServiceAccount returns the account in kube-system that a cluster's controller manager uses for one controller.
func ServiceAccount(name string) *User {
	return &User{
		Username: serviceaccount.MakeUsername(metav1.NamespaceSystem, name),
		Groups:   append(serviceaccount.MakeGroupNames(metav1.NamespaceSystem), user.AllAuthenticated),
	}
}

// Scheduler returns kube-scheduler's user.
func Scheduler() *User {
	return &User{Username: user.KubeScheduler, Groups: []string{user.AllAuthenticated}}
}

// Kubelet returns a node's user.
func Kubelet(node string) *User {
	return &User{Username: "system:node:" + node, Groups: []string{user.NodesGroup, user.AllAuthenticated}}
}

type userKey struct{}

// WithUser returns a context in which clients write as a user. Controllers share the clients, so those cannot know it.
func WithUser(ctx context.Context, who *User) context.Context {
	return context.WithValue(ctx, userKey{}, who)
}

// userFrom returns the controller manager if the context names nobody. It passes admission's own checks of rights.
func userFrom(ctx context.Context) User {
	if who, _ := ctx.Value(userKey{}).(*User); who != nil {
		return *who
	}
	return User{Username: user.KubeControllerManager, Groups: []string{user.SystemPrivilegedGroup, user.AllAuthenticated}}
}
