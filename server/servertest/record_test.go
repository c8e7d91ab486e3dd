package servertest_test

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	rbacv1client "k8s.io/client-go/kubernetes/typed/rbac/v1"
	"k8s.io/client-go/rest"

	"github.com/mini-apiserver/mini-apiserver/server/servertest"
)

func TestAFailedTestPrintsTheTimeline(t *testing.T) {
	output := failure(t, func(failingTest testing.TB) {
		config := servertest.Start(failingTest).ConfigFor("alice")
		config.UserAgent = "tool/1.0"
		c := configMaps(config)
		must(failingTest, errors.Join(create(t, c, "a"), set(t, c, "a", "1"), set(t, c, "a", "2"), set(t, c, "a", "2")))
		wantNames(t, c, "a")
		must(failingTest, create(t, c, "forged\nline"))
	})
	wantIn(t, output,
		"alice (tool): create configmaps default/a => created, version ",
		"alice (tool): patch configmaps default/a => updated, version ",
		`data: (none) -> {"key":"1"}`, `data.key: "1" -> "2"`,
		"patch configmaps default/a => 200, no change",
		`create configmaps default/forged\nline => 422 Unprocessable Entity`)
	if strings.Contains(output, "managedFields") || strings.Contains(output, "list configmaps") {
		t.Errorf("the timeline is cluttered:\n%s", output)
	}
}

func TestTheRecordHidesSecrets(t *testing.T) {
	srv := servertest.Start(t)
	secrets := corev1client.NewForConfigOrDie(srv.Config()).Secrets("default")
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "key"}}
	_, err := secrets.Create(t.Context(), secret, metav1.CreateOptions{})
	must(t, err)
	values := []string{"first-password", "second-password"}
	for _, value := range values {
		secret.StringData, secret.Annotations = map[string]string{"password": value}, map[string]string{corev1.LastAppliedConfigAnnotation: value}
		_, err = secrets.Update(t.Context(), secret, metav1.UpdateOptions{})
		must(t, err)
	}
	record := fmt.Sprint(srv.Timeline(), srv.Changes(t, servertest.Match{}), srv.Requests(t, servertest.Match{}))
	wantIn(t, record, "data: (none) -> (hidden)", "data.password: (hidden) -> (hidden)")
	for _, value := range values {
		if strings.Contains(record, value) || strings.Contains(record, base64.StdEncoding.EncodeToString([]byte(value))) {
			t.Errorf("the record shows a Secret:\n%s", record)
		}
	}
}

func TestAssertQuiet(t *testing.T) {
	// write has a user set a value every second, a number of times.
	write := func(t *testing.T, srv *servertest.Server, user string, times int) {
		config := srv.ConfigFor(user)
		config.UserAgent = "tool"
		c, done := configMaps(config), make(chan struct{})
		t.Cleanup(func() { <-done })
		go func() {
			defer close(done)
			for range times {
				time.Sleep(time.Second)
				if set(t, c, "a", user) != nil {
					return
				}
			}
		}()
	}
	for name, test := range map[string]struct {
		users  []string
		times  int
		period time.Duration
		report []string
	}{
		"settles": {[]string{"alice"}, 5, time.Minute, nil},
		"loop":    {[]string{"alice"}, 200, time.Minute, []string{"configmaps default/a had 100 writes in 1m40s", "one writer loops: alice (tool)", "no change"}},
		"fight": {[]string{"alice", "bob"}, 200, time.Minute, []string{
			"these writers fight: alice (tool) with 50, bob (tool) with 50", `data.key: "alice" -> "bob"`,
		}},
	} {
		t.Run(name, func(t *testing.T) {
			withVirtualTime(t, func(t *testing.T, srv *servertest.Server) {
				must(t, create(t, configMaps(srv.Config()), "a"))
				start := time.Now()
				for _, user := range test.users {
					write(t, srv, user, test.times)
					if len(test.users) > 1 {
						time.Sleep(time.Millisecond) // so that they take turns
					}
				}
				if test.report != nil {
					wantIn(t, failure(t, func(t testing.TB) { srv.AssertQuiet(t, test.period) }), test.report...)
				} else if srv.AssertQuiet(t, test.period); time.Since(start) != 5*time.Second+test.period {
					t.Errorf("quiet came after %v", time.Since(start))
				}
			})
		})
	}
}

func TestTheRulesAreEnoughAndEachIsNeeded(t *testing.T) {
	user := servertest.ServiceAccount("default", "robot")
	work := func(config *rest.Config) error {
		core := corev1client.NewForConfigOrDie(config)
		applyErr := core.RESTClient().Patch("application/apply-patch+yaml").Namespace("default").Resource("configmaps").Name("a").
			Param("fieldManager", "robot").Body([]byte(`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"a"}}`)).Do(t.Context()).Error()
		_, inOneErr := core.Pods("default").List(t.Context(), metav1.ListOptions{})
		_, inAllErr := core.Pods("").List(t.Context(), metav1.ListOptions{})
		statusErr := core.RESTClient().Get().Namespace("default").Resource("services").Name("kubernetes").SubResource("status").Do(t.Context()).Error()
		_, rolesErr := rbacv1client.NewForConfigOrDie(config).Roles("default").List(t.Context(), metav1.ListOptions{})
		return errors.Join(applyErr, inOneErr, inAllErr, statusErr, rolesErr)
	}
	open := servertest.Start(t)
	must(t, work(open.ConfigFor(user)))
	must(t, create(t, configMaps(open.Config()), "not-the-robots"))
	rules := open.Rules(user)
	rule := func(group, resource string, verbs ...string) rbacv1.PolicyRule {
		return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{resource}, Verbs: verbs}
	}
	if diff := cmp.Diff(map[string][]rbacv1.PolicyRule{
		"":        {rule("", "pods", "list")},
		"default": {rule("", "configmaps", "create", "patch"), rule(rbacv1.GroupName, "roles", "list"), rule("", "services/status", "get")},
	}, rules); diff != "" {
		t.Fatal(diff)
	}

	workWith := func(namespaced []rbacv1.PolicyRule) (*servertest.Server, error) {
		srv := servertest.Start(t, servertest.WithRBAC())
		rbac, meta, options := rbacv1client.NewForConfigOrDie(srv.Config()), metav1.ObjectMeta{Name: "robot"}, metav1.CreateOptions{}
		subjects := []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: "default", Name: "robot"}}
		errorOf := func(_ any, err error) error { return err }
		must(t, errors.Join(
			errorOf(rbac.ClusterRoles().Create(t.Context(), &rbacv1.ClusterRole{ObjectMeta: meta, Rules: rules[""]}, options)),
			errorOf(rbac.Roles("default").Create(t.Context(), &rbacv1.Role{ObjectMeta: meta, Rules: namespaced}, options)),
			errorOf(rbac.ClusterRoleBindings().Create(t.Context(),
				&rbacv1.ClusterRoleBinding{ObjectMeta: meta, Subjects: subjects, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "robot"}}, options)),
			errorOf(rbac.RoleBindings("default").Create(t.Context(),
				&rbacv1.RoleBinding{ObjectMeta: meta, Subjects: subjects, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: "robot"}}, options))))
		return srv, work(srv.ConfigFor(user))
	}
	_, err := workWith(rules["default"])
	must(t, err)
	for i, missing := range rules["default"] {
		srv, err := workWith(slices.Delete(slices.Clone(rules["default"]), i, i+1))
		if !apierrors.IsForbidden(err) {
			t.Errorf("without %v the work gave %v", missing, err)
		}
		wantIn(t, srv.Timeline(), "403 Forbidden")
	}
}

func TestTheTimelineOfAFailedTestKeepsItsOwnWrites(t *testing.T) {
	output := failure(t, func(failing testing.TB) {
		srv := servertest.Start(failing, servertest.WithControllers("all"))
		must(failing, create(t, configMaps(srv.Config()), "fixture"))
		for i := range 100 {
			must(failing, set(t, configMaps(srv.ConfigFor("busy")), "fixture", fmt.Sprint(i)))
		}
		srv.AssertQuiet(failing, 50*time.Millisecond)
		failing.Fatal("the end")
	})
	wantIn(t, output, "create configmaps default/fixture", `"98" -> "99"`, "(55 left out)", "built-in controllers are left out")
	if strings.Contains(output, servertest.BuiltIn) {
		t.Errorf("the timeline shows changes to objects that the test never touched:\n%s", output)
	}
}
