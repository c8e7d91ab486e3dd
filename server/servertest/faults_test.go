package servertest_test

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/mini-apiserver/mini-apiserver/server/servertest"
)

func TestEffectsOnRequests(t *testing.T) {
	succeeds := func(err error) bool { return err == nil }
	for name, test := range map[string]struct {
		fault  servertest.Fault
		check  func(error) bool
		took   time.Duration
		stored string
	}{
		"fail":      {servertest.Fault{Effect: servertest.Fail}, apierrors.IsInternalError, 0, ""},
		"any error": {servertest.Fault{Effect: servertest.Fail, Error: apierrors.NewServiceUnavailable("down")}, apierrors.IsServiceUnavailable, 0, ""},
		"conflict":  {servertest.Fault{Effect: servertest.Conflict}, apierrors.IsConflict, 0, ""},
		"throttle":  {servertest.Fault{Effect: servertest.Throttle, Times: 3}, succeeds, 3 * time.Second, "a"},
		"delay":     {servertest.Fault{Effect: servertest.Delay, Duration: 7 * time.Second}, succeeds, 7 * time.Second, "a"},
		"lose":      {servertest.Fault{Effect: servertest.LoseAnswer}, func(err error) bool { return strings.HasSuffix(fmt.Sprint(err), "EOF") }, 0, "a"},
	} {
		t.Run(name, func(t *testing.T) {
			withVirtualTime(t, func(t *testing.T, srv *servertest.Server) {
				test.fault.On.Verb = "write"
				srv.Inject(t, test.fault)
				c, start := configMaps(srv.Config()), time.Now()
				if err := create(t, c, "a"); !test.check(err) || time.Since(start) != test.took {
					t.Errorf("got %v after %v", err, time.Since(start))
				}
				wantNames(t, c, test.stored)
				if first := srv.Requests(t, servertest.Match{})[0]; first.Fault != test.fault.Effect {
					t.Errorf("the record has %+v", first)
				}
			})
		})
	}
}

func TestAFaultHitsOnlyWhatItNames(t *testing.T) {
	withVirtualTime(t, func(t *testing.T, srv *servertest.Server) {
		lift := srv.Inject(t, servertest.Fault{
			Effect: servertest.Fail, On: servertest.Match{Verb: "patch", Resource: "configmaps", Namespace: "default", Name: "a", User: "alice"},
			Skip: 1, Times: 2,
		})
		alice, bob := configMaps(srv.ConfigFor("alice")), configMaps(srv.ConfigFor("bob"))
		must(t, errors.Join(create(t, alice, "a"), create(t, alice, "b"), set(t, alice, "b", "1"), set(t, bob, "a", "1")))
		var failed []bool
		for range 4 {
			failed = append(failed, set(t, alice, "a", "2") != nil)
		}
		if want := []bool{false, true, true, false}; !slices.Equal(failed, want) {
			t.Errorf("the patches failed %v, want %v", failed, want)
		}
		lift()

		srv.Inject(t, servertest.Fault{Effect: servertest.Conflict, On: servertest.Match{Name: "c"}})
		for _, mediaType := range []string{runtime.ContentTypeJSON, runtime.ContentTypeProtobuf} {
			config := srv.Config()
			config.ContentType = mediaType
			if err := create(t, configMaps(config), "c"); !apierrors.IsConflict(err) {
				t.Errorf("a create in %s was not found by its name: %v", mediaType, err)
			}
		}
	})
}

// pending returns the events that have arrived, and "end" if the watch is over.
func pending(w watch.Interface) string {
	var events []string
	for {
		synctest.Wait()
		select {
		case event, open := <-w.ResultChan():
			switch object := event.Object.(type) {
			case *corev1.ConfigMap:
				events = append(events, strings.TrimSpace(string(event.Type)+" "+object.Name))
			case *metav1.Status:
				events = append(events, fmt.Sprint(object.Code))
			}
			if !open {
				return strings.Join(append(events, "end"), ", ")
			}
		default:
			return strings.Join(events, ", ")
		}
	}
}

func TestEffectsOnWatches(t *testing.T) {
	type scene struct {
		*servertest.Server
		open   func(metav1.ListOptions) watch.Interface
		create func(string)
		want   func(watch.Interface, string)
	}
	for name, test := range map[string]func(*testing.T, scene){
		"held until lifted": func(t *testing.T, s scene) {
			w := s.open(metav1.ListOptions{})
			lift := s.Inject(t, servertest.Fault{Effect: servertest.HoldEvents})
			s.create("a")
			s.create("b")
			time.Sleep(10 * time.Minute)
			s.want(w, "")
			lift()
			s.want(w, "ADDED a, ADDED b")
		},
		"late, but for the first list": func(t *testing.T, s scene) {
			s.create("a")
			s.Inject(t, servertest.Fault{Effect: servertest.HoldEvents, Duration: time.Second})
			w := s.open(metav1.ListOptions{SendInitialEvents: new(true), ResourceVersionMatch: "NotOlderThan", AllowWatchBookmarks: true})
			s.create("b")
			s.want(w, "ADDED a, BOOKMARK")
			time.Sleep(time.Second)
			s.want(w, "ADDED b")
		},
		"no bookmark passes what was held": func(t *testing.T, s scene) {
			w := s.open(metav1.ListOptions{AllowWatchBookmarks: true, TimeoutSeconds: new(int64(90))})
			s.Inject(t, servertest.Fault{Effect: servertest.HoldEvents})
			s.create("a")
			time.Sleep(time.Hour)
			s.want(w, "end")
		},
		"dropped": func(t *testing.T, s scene) {
			w := s.open(metav1.ListOptions{})
			s.Inject(t, servertest.Fault{Effect: servertest.DropWatch, Times: 2})
			s.want(w, "end")
			s.want(s.open(metav1.ListOptions{}), "end")
			s.want(s.open(metav1.ListOptions{}), "")
		},
		"expired": func(t *testing.T, s scene) {
			w := s.open(metav1.ListOptions{})
			s.create("a")
			s.create("b")
			s.want(w, "ADDED a, ADDED b")
			s.Inject(t, servertest.Fault{Effect: servertest.ExpireHistory})
			s.want(w, "410, end")
			changes := s.Changes(t, servertest.Match{})
			s.want(s.open(metav1.ListOptions{ResourceVersion: changes[0].ResourceVersion}), "410, end")
			s.want(s.open(metav1.ListOptions{ResourceVersion: changes[1].ResourceVersion}), "")
		},
	} {
		t.Run(name, func(t *testing.T) {
			withVirtualTime(t, func(t *testing.T, srv *servertest.Server) {
				c := configMaps(srv.Config())
				test(t, scene{
					Server: srv,
					create: func(name string) { must(t, create(t, c, name)) },
					open: func(options metav1.ListOptions) watch.Interface {
						w, err := c.Watch(t.Context(), options)
						must(t, err)
						t.Cleanup(w.Stop)
						return w
					},
					want: func(w watch.Interface, want string) {
						t.Helper()
						if got := pending(w); got != want {
							t.Errorf("the watch brought %q, want %q", got, want)
						}
					},
				})
			})
		})
	}
}

func TestAFaultThatCannotHitFailsTheTest(t *testing.T) {
	srv := servertest.Start(t)
	for want, fault := range map[string]servertest.Fault{
		`never matched: fail of create on pods named "web"`: {Effect: servertest.Fail, On: servertest.Match{Verb: "create", Resource: "pods", Name: "web"}},

		"was to skip 2, and only 0 came": {Effect: servertest.Fail, Skip: 2},
		`no effect ""`:                   {},
		`no verb "post"`:                 {Effect: servertest.Fail, On: servertest.Match{Verb: "post"}},
		"needs a duration":               {Effect: servertest.Delay},
		"takes no duration":              {Effect: servertest.Fail, Duration: time.Second},
		"takes no error":                 {Effect: servertest.Conflict, Error: errors.New("no")},
		"cannot be negative":             {Effect: servertest.Fail, Times: -1},
		`not apply to the verb "get"`:    {Effect: servertest.DropWatch, On: servertest.Match{Verb: "get"}},
	} {
		wantIn(t, failure(t, func(t testing.TB) { srv.Inject(t, fault) }), want)
	}
}

func TestFaultsSpareTheBuiltInControllersUnlessAsked(t *testing.T) {
	withVirtualTime(t, func(t *testing.T, srv *servertest.Server) {
		core := corev1client.NewForConfigOrDie(srv.Config())
		hasAccount := func(namespace string) bool {
			_, err := core.ServiceAccounts(namespace).Get(t.Context(), "default", metav1.GetOptions{})
			return err == nil
		}
		addNamespace := func(name string) {
			namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
			_, err := core.Namespaces().Create(t.Context(), namespace, metav1.CreateOptions{})
			must(t, err)
			time.Sleep(time.Second)
		}
		creates := servertest.Match{Verb: "create", Resource: "serviceaccounts"}

		srv.Inject(t, servertest.Fault{Effect: servertest.Fail, On: creates})
		addNamespace("spared")
		account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "robot"}}
		_, err := core.ServiceAccounts("spared").Create(t.Context(), account, metav1.CreateOptions{})
		if !apierrors.IsInternalError(err) || !hasAccount("spared") || len(srv.Requests(t, creates)) != 1 {
			t.Errorf("the client got %v; only its request should be hit and listed:\n%s", err, srv.Timeline())
		}

		creates.User = servertest.BuiltIn
		lift := srv.Inject(t, servertest.Fault{Effect: servertest.Fail, On: creates})
		addNamespace("hit")
		if hasAccount("hit") {
			t.Error("a fault that names the built-in controllers spared them")
		}
		lift()
		time.Sleep(time.Minute)
		if !hasAccount("hit") {
			t.Error("the controller did not retry")
		}
	}, servertest.WithControllers("serviceaccount"))
}

func TestAMistypedResourceIsRefusedAtOnce(t *testing.T) {
	srv := servertest.Start(t)
	for resource, want := range map[string]string{
		"pod":         "the closest is pods",
		"deploymnets": "is not served",
	} {
		match := servertest.Match{Resource: resource}
		wantIn(t, failure(t, func(t testing.TB) { srv.Changes(t, match) }), want)
		wantIn(t, failure(t, func(t testing.TB) { srv.Inject(t, servertest.Fault{Effect: servertest.Fail, On: match}) }), want)
	}
	for _, resource := range []string{"deployments", "deployments.apps/scale", "widgets.example.com"} {
		if changes := srv.Changes(t, servertest.Match{Resource: resource}); len(changes) > 0 {
			t.Errorf("%s has the changes %v", resource, changes)
		}
	}
}

func TestAConflictIsFollowedByAnEvent(t *testing.T) {
	withVirtualTime(t, func(t *testing.T, srv *servertest.Server) {
		c := configMaps(srv.Config())
		for _, annotations := range []map[string]string{nil, {"team": "blue"}} {
			object := named(fmt.Sprint("with-", len(annotations)))
			object.Annotations = annotations
			before, err := c.Create(t.Context(), object, metav1.CreateOptions{})
			must(t, err)
			w, err := c.Watch(t.Context(), metav1.ListOptions{ResourceVersion: before.ResourceVersion})
			must(t, err)
			srv.Inject(t, servertest.Fault{Effect: servertest.Conflict, On: servertest.Match{Verb: "update"}, Times: 1})
			for _, cause := range []string{"the fault", "the competing write"} {
				if _, err := c.Update(t.Context(), before, metav1.UpdateOptions{}); !apierrors.IsConflict(err) {
					t.Errorf("%s gave %v", cause, err)
				}
			}
			wantIn(t, pending(w), "MODIFIED "+object.Name)
			w.Stop()
			after, err := c.Get(t.Context(), object.Name, metav1.GetOptions{})
			must(t, err)
			after.ResourceVersion = before.ResourceVersion
			if !reflect.DeepEqual(after, before) {
				t.Errorf("the object became %v", after)
			}
		}
	})
}
