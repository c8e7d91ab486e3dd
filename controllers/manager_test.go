package controllers_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mini-apiserver/mini-apiserver/controllers"
)

func TestSelect(t *testing.T) {
	allButJob := slices.DeleteFunc(controllers.Names(), func(name string) bool { return name == "job" })
	for list, want := range map[string][]string{"none": nil, "all": controllers.Names(), "all,-job": allButJob, "job,cronjob,job": {"cronjob", "job"}} {
		if got, err := controllers.Select(strings.Split(list, ",")); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s chose %v, %v; want %v", list, got, err, want)
		}
	}
	for list, want := range map[string]string{"jobs": "daemonset, deployment", "all,-jobs": `"jobs"`, "none,job": "alone", "-job": "all,-job", "": `""`} {
		if _, err := controllers.Select(strings.Split(list, ",")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: the error %v does not say %s", list, err, want)
		}
	}
}

const controllersLease = "leases/mini-apiserver-controllers"

func TestOnlyTheHolderOfTheLeaseWorks(t *testing.T) {
	onStage(t, "none", func(s *stage) {
		const published = "configmaps/kube-root-ca.crt"
		s.namespace = "kube-system"
		// Two at work would fight over the authority for ever.
		s.options.Names, s.options.Elect, s.options.RootCA = []string{"root-ca-cert-publisher"}, true, []byte("first")
		s.start()
		first := s.manager
		defer first.Stop()
		s.options.RootCA = []byte("second")
		s.start()
		s.pass(time.Minute)
		s.expect(published, `data.ca\.crt`, "first")

		first.Stop()
		s.pass(2 * time.Second)
		s.expect(published, `data.ca\.crt`, "second")
		s.expect(controllersLease, "spec.leaseTransitions", "1")

		s.patch(controllersLease, "{spec: {holderIdentity: a-server-that-dies}}")
		s.pass(2 * time.Second)
		s.patch(published, "{data: {ca.crt: stale}}")
		s.pass(12 * time.Second)
		s.expect(published, `data.ca\.crt`, "stale")
		s.pass(5 * time.Second)
		s.expect(published, `data.ca\.crt`, "second")
	})
}

func TestAHolderThatCannotRenewStopsBeforeTheLeaseLapses(t *testing.T) {
	onStage(t, "none", func(s *stage) {
		s.namespace, s.options.Names, s.options.Elect = "kube-system", []string{"serviceaccount"}, true
		s.start()
		s.create("resourcequotas", `{metadata: {name: q}, spec: {hard: {count/leases.coordination.k8s.io: "0"}}}`)
		s.patch("resourcequotas/q/status", "{status: {hard: %s, used: %[1]s}}", s.read("resourcequotas/q", "spec.hard").Raw)
		s.delete(controllersLease, "Background")
		s.delete("serviceaccounts/default", "Background")
		s.expectNames("serviceaccounts", "default")

		s.pass(11 * time.Second)
		s.delete("serviceaccounts/default", "Background")
		s.expectNames("serviceaccounts", "")
	})
}
