// Command differential holds the built-in controllers and the scheduler to kube-controller-manager and kube-scheduler.
// "make differential" runs it, with the real programs from KUBEBUILDER_ASSETS. Arguments are the seeds to run.
//
// A scenario is a seeded random list of steps, in a namespace and on nodes of its own. Each step is taken on both
// clusters, and their objects must then settle to the same state. This program plays the kubelet. A scenario that
// ends in a difference is shrunk to the steps that matter.
//
// Start reading at pair.go. The steps to choose from are in themes.go, and what is not compared in state.go.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/discovery"

	"github.com/mini-apiserver/mini-apiserver/server"
)

var (
	scenarios = flag.Int("scenarios", 2*len(themes), "how many scenarios to run, unless seeds are given")
	firstSeed = flag.Int("seed", 0, "the seed of the first of those")
	length    = flag.Int("steps", 10, "the number of random steps in a scenario")
	shrinking = flag.Bool("shrink", true, "run a scenario that ends in a difference again, and shrink it")
	parallel  = flag.Int("parallel", 40, "how many scenarios run at once")
	verbose   = flag.Bool("v", false, "show the logs of the real controller manager and scheduler")
)

// simulated are the controllers that have no counterpart among the real programs.
var simulated = []string{"simulated-nodes", "simulated-provisioner", "service-lb"}

// allBut returns the list that chooses the controllers with a counterpart, less the named ones.
func allBut(names ...string) []string {
	list := []string{"all"}
	for _, name := range slices.Concat(simulated, names) {
		list = append(list, "-"+name)
	}
	return list
}

func main() {
	flag.Parse()
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func chosenSeeds() (seeds []int, err error) {
	for _, arg := range flag.Args() {
		seed, err := strconv.ParseUint(arg, 10, 31)
		if err != nil {
			return nil, fmt.Errorf("%q is not a seed", arg)
		}
		seeds = append(seeds, int(seed))
	}
	if seeds != nil {
		return seeds, nil
	}
	if *scenarios < 1 || *firstSeed < 0 {
		return nil, errors.New("-scenarios must be positive, and -seed not negative")
	}
	for i := range *scenarios {
		seeds = append(seeds, *firstSeed+i)
	}
	return seeds, nil
}

func run() (err error) {
	seeds, err := chosenSeeds()
	if err != nil {
		return err
	}
	ctx, cancel := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer cancel()
	reference := &controlPlane{}
	defer func() { err = errors.Join(err, reference.stop()) }()
	if err := reference.start(); err != nil {
		return err
	}
	version, err := discovery.NewDiscoveryClientForConfigOrDie(reference.Config).ServerVersion()
	if err != nil {
		return err
	}
	ours, err := server.Start(ctx, server.Options{
		KubernetesVersion: version.GitVersion, Controllers: allBut(), TLS: &server.TLS{},
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, ours.Close()) }()

	// The real pod garbage collector may need a minute, and the real autoscaler looks every 15 seconds.
	p := &pair{quietBeats: 4, patience: 90 * time.Second, afterglow: 22 * time.Second}
	defer p.close()
	if err := p.connect(ctx, reference.Config, ours.Config()); err != nil {
		return err
	}
	outcomes := playAll(ctx, p, seeds)
	fmt.Printf("%s, %d scenarios: %d alike, %d differed only once, %d differ\n",
		version.GitVersion, len(seeds), outcomes[alike], outcomes[unsteady], outcomes[different])
	if outcomes[different] > 0 {
		return errors.New("the clusters differ")
	}
	return ctx.Err()
}

type outcome int

const (
	alike outcome = iota
	// unsteady is a difference that did not come again, and so was one of timing or of chance.
	unsteady
	different
)

func playAll(ctx context.Context, p *pair, seeds []int) map[outcome]int {
	var mu sync.Mutex
	outcomes := map[outcome]int{}
	for _, last := range []bool{false, true} {
		var plays errgroup.Group
		plays.SetLimit(max(1, *parallel))
		for _, seed := range seeds {
			if themeOf(seed).last != last {
				continue
			}
			plays.Go(func() error {
				result, report := playSeed(p, seed)
				mu.Lock()
				defer mu.Unlock()
				if ctx.Err() == nil {
					outcomes[result]++
					fmt.Printf("seed %d (%s): %s\n", seed, themeOf(seed).name, report)
				}
				return nil
			})
		}
		_ = plays.Wait() // none returns an error
	}
	return outcomes
}

func playSeed(p *pair, seed int) (result outcome, report string) {
	steps, lines := p.play(scenario(seed, *length))
	if lines == nil {
		return alike, "alike"
	}
	result = different
	heading := "the states differ"
	if *shrinking {
		if fewer, again := p.shrink(steps); again != nil {
			steps, lines = fewer, again
		} else {
			result, heading = unsteady, "the states differed, but not in a second run"
		}
	}
	return result, fmt.Sprintf("after\n    %s\n  %s:\n    %s",
		strings.Join(texts(steps), "\n    "), heading, strings.Join(abridge(lines), "\n    "))
}
