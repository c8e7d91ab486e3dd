package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/mini-apiserver/mini-apiserver/controllers"
	"github.com/mini-apiserver/mini-apiserver/server/servertest"
)

// withPair runs a test in virtual time on two of our servers, the second of which lacks some controllers.
func withPair(t *testing.T, without []string, test func(*testing.T, *pair)) {
	synctest.Test(t, func(t *testing.T) {
		whole := servertest.Start(t, servertest.WithControllers(allBut()...))
		partial := servertest.Start(t, servertest.WithControllers(allBut(without...)...))
		p := &pair{}
		defer p.close()
		if err := p.connect(t.Context(), whole.Config(), partial.Config()); err != nil {
			t.Fatal(err)
		}
		test(t, p)
	})
}

func TestADifferenceIsFoundAndShrunk(t *testing.T) {
	withPair(t, []string{"garbagecollector"}, func(t *testing.T, p *pair) {
		createOwner := create("secrets", "{metadata: {name: owner}}")
		createDependent := target{"secrets", 0}.own("", "configmaps", "{metadata: {name: c, ownerReferences: [$OWNER]}}")
		deleteOwner := target{"secrets", 0}.delete("Background")

		steps, lines := p.shrink([]step{createOwner, createNode(0), createDependent, deleteOwner, createNode(1)})
		if want := texts([]step{createOwner, createDependent, deleteOwner}); !slices.Equal(texts(steps), want) {
			t.Errorf("the steps are %q, want %q", texts(steps), want)
		}
		if got := abridge(lines); !slices.Equal(got, []string{"ours: ConfigMap c exists"}) {
			t.Errorf("the difference is %q", got)
		}
	})
}

func TestTheAbsenceOfAnyControllerIsNoticed(t *testing.T) {
	for _, name := range controllers.Names() {
		if slices.Contains(simulated, name) {
			continue
		}
		t.Run(name, func(t *testing.T) {
			namesIt := func(th theme) bool { return slices.Contains(strings.Fields(th.controllers), name) }
			first := slices.IndexFunc(themes, namesIt)
			if first < 0 {
				t.Fatal("no theme names this controller")
			}
			withPair(t, []string{name}, func(t *testing.T, p *pair) {
				const tries = 30
				for try := range tries {
					if _, lines := p.play(scenario(first+try*len(themes), *length)); lines != nil {
						return
					}
				}
				t.Errorf("%d scenarios of the theme %s do not need it", tries, themes[first].name)
			})
		})
	}
}

func TestLikeClustersDoNotDiffer(t *testing.T) {
	withPair(t, nil, func(t *testing.T, p *pair) {
		for seed := range themes {
			steps, lines := p.play(scenario(seed, *length))
			// In virtual time pods are often of one age, and then each side chooses among them by lot.
			for try := 0; lines != nil && try < 40; try++ {
				steps, lines = p.play(scenario(seed, *length))
			}
			if lines != nil {
				t.Errorf("after %q the states differ: %q", texts(steps), abridge(lines))
			}
		}
	})
}

// A step that the server refuses for its form would be refused on both sides alike, and so try nothing.
func TestStepsAreWellFormed(t *testing.T) {
	withPair(t, nil, func(t *testing.T, p *pair) {
		for seed := range 2 * len(themes) {
			s := p.ours.newSpace(fmt.Sprint("s", seed))
			for _, step := range slices.Concat([]step{createNamespace()}, scenario(seed, 30)) {
				err := step.do(s)
				if apierrors.IsBadRequest(err) || apierrors.IsInvalid(err) && strings.HasPrefix(step.text, "create") {
					t.Errorf("%s: %v", step.text, err)
				}
				synctest.Wait()
			}
		}
	})
}
