package servertest_test

import (
	"context"
	"fmt"
	"log"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/mini-apiserver/mini-apiserver/server/servertest"
)

// TestMain can set up once, and give each test a server of its own in that state.
func ExampleWithSnapshot() {
	origin, err := servertest.New()
	if err != nil {
		log.Fatal(err)
	}
	defer origin.Close()
	ctx, team := context.Background(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "team"}}
	if _, err := corev1client.NewForConfigOrDie(origin.Config()).Namespaces().Create(ctx, team, metav1.CreateOptions{}); err != nil {
		log.Fatal(err)
	}
	prepared := origin.Snapshot()

	srv, err := servertest.New(servertest.WithSnapshot(prepared)) // in a test: servertest.Start(t, ...)
	if err != nil {
		log.Fatal(err)
	}
	defer srv.Close()
	team, err = corev1client.NewForConfigOrDie(srv.Config()).Namespaces().Get(ctx, "team", metav1.GetOptions{})
	fmt.Println(team.Status.Phase, err)
	// Output: Active <nil>
}

func ExampleServer_Rules() {
	srv, err := servertest.New()
	if err != nil {
		log.Fatal(err)
	}
	defer srv.Close()
	user := servertest.ServiceAccount("monitoring", "agent")
	if _, err := corev1client.NewForConfigOrDie(srv.ConfigFor(user)).Pods("default").List(context.Background(), metav1.ListOptions{}); err != nil {
		log.Fatal(err)
	}
	for namespace, rules := range srv.Rules(user) {
		fmt.Println(namespace, rules[0].Resources, rules[0].Verbs)
	}
	// Output: default [pods] [list]
}
