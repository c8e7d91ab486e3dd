package database_test

import (
	"testing"

	"github.com/onsi/ginkgo/v2"

	"github.com/mini-apiserver/mini-apiserver/server/servertest"
)

func TestGinkgo(t *testing.T) { ginkgo.RunSpecs(t, "Database") }

var _ = ginkgo.Describe("The operator", func() {
	ginkgo.It("survives a crash at any write of a deletion", func() {
		exploration := lifecycle("")
		exploration.Only = []string{"step4/crash"}
		servertest.Explore(ginkgo.GinkgoT(), exploration, servertest.WithManifests("crd.yaml"))
	})
})

var _ = ginkgo.Describe("A server", func() {
	var srv *servertest.Server
	ginkgo.BeforeEach(func() { srv = servertest.Start(ginkgo.GinkgoTB(), servertest.WithManifests("crd.yaml")) })

	ginkgo.It("records what a spec does", func() {
		t := ginkgo.GinkgoTB()
		if err := lifecycle("").Steps[0].Do(t.Context(), srv.Config()); err != nil {
			ginkgo.Fail(err.Error())
		}
		if changes := srv.Changes(t, servertest.Match{Resource: "databases"}); len(changes) != 1 {
			ginkgo.Fail("the record lacks the Database")
		}
	})
})
