package controllers_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mini-apiserver/mini-apiserver/controllers"
	"github.com/mini-apiserver/mini-apiserver/controllers/internal/controllertest"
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
	controllertest.Run(t, "none", func(f *controllertest.Fixture) {
		const published = "configmaps/kube-root-ca.crt"
		f.Namespace = "kube-system"
		// Two at work would fight over the authority for ever.
		f.Options.Names, f.Options.Elect, f.Options.RootCA = []string{"root-ca-cert-publisher"}, true, []byte("first")
		f.Start()
		first := f.Manager
		defer first.Stop()
		f.Options.RootCA = []byte("second")
		f.Start()
		f.Sleep(time.Minute)
		f.Expect(published, `data.ca\.crt`, "first")

		first.Stop()
		f.Sleep(2 * time.Second)
		f.Expect(published, `data.ca\.crt`, "second")
		f.Expect(controllersLease, "spec.leaseTransitions", "1")

		f.Patch(controllersLease, "{spec: {holderIdentity: a-server-that-dies}}")
		f.Sleep(2 * time.Second)
		f.Patch(published, "{data: {ca.crt: stale}}")
		f.Sleep(12 * time.Second)
		f.Expect(published, `data.ca\.crt`, "stale")
		f.Sleep(5 * time.Second)
		f.Expect(published, `data.ca\.crt`, "second")
	})
}

func TestAHolderThatCannotRenewStopsBeforeTheLeaseLapses(t *testing.T) {
	controllertest.Run(t, "none", func(f *controllertest.Fixture) {
		f.Namespace, f.Options.Names, f.Options.Elect = "kube-system", []string{"serviceaccount"}, true
		f.Start()
		f.Create("resourcequotas", `{metadata: {name: q}, spec: {hard: {count/leases.coordination.k8s.io: "0"}}}`)
		f.Patch("resourcequotas/q/status", "{status: {hard: %s, used: %[1]s}}", f.Read("resourcequotas/q", "spec.hard").Raw)
		f.Delete(controllersLease, "Background")
		f.Delete("serviceaccounts/default", "Background")
		f.ExpectNames("serviceaccounts", "default")

		f.Sleep(11 * time.Second)
		f.Delete("serviceaccounts/default", "Background")
		f.ExpectNames("serviceaccounts", "")
	})
}
