package profile

import (
	_ "embed"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
)

//go:embed gates.txt
var gatesTable string

// gate is a row of gates.txt.
type gate struct {
	// effect is "honoured", "inert", "refused" or "ungated".
	effect string
	stages []stage
}

type stage struct {
	since int
	// name is "alpha", "beta", "ga", "deprecated" or "removed". It is empty before the gate's first release.
	name                string
	on, locked, refused bool
}

var gates = sync.OnceValue(func() map[string]gate {
	all := map[string]gate{}
	for row := range rows(gatesTable) {
		g := gate{effect: row[1]}
		for _, text := range row[2:] {
			release, state, _ := strings.Cut(text, "=")
			name, flags, _ := strings.Cut(state, ",")
			s := stage{
				since: minorOf(release), name: name, on: strings.HasPrefix(flags, "on"),
				locked: strings.HasSuffix(flags, "locked"), refused: strings.HasSuffix(flags, "refused"),
			}
			if name == "removed" {
				s.on = g.at(s.since).on
			}
			g.stages = append(g.stages, s)
		}
		all[row[0]] = g
	}
	return all
})

func (g gate) at(minor int) (current stage) {
	for _, s := range g.stages {
		if s.since <= minor {
			current = s
		}
	}
	return current
}

func (g gate) existsIn(minor int) bool {
	name := g.at(minor).name
	return name != "" && name != "removed" && g.effect != "ungated"
}

// Enabled reports whether a feature gate is on. It panics if gates.txt lacks the name.
func (p Profile) Enabled(name string) bool {
	if on, set := p.get().gates[name]; set {
		return on
	}
	g, known := gates()[name]
	if !known {
		panic("gates.txt has no feature gate " + name)
	}
	return g.at(p.get().minor).on
}

// setGates reads the value of --feature-gates. Its errors have the phrases of kube-apiserver's.
func (c *choices) setGates(flag string) error {
	asked := map[string]bool{}
	for pair := range strings.SplitSeq(flag, ",") {
		if strings.TrimSpace(pair) == "" {
			continue
		}
		name, on, err := parseGate(pair)
		if err != nil {
			return err
		}
		asked[name] = on
	}
	c.namedGates = formatGates(asked)
	c.expand(asked, "AllAlpha", "alpha")
	c.expand(asked, "AllBeta", "beta")

	c.gates = map[string]bool{}
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(asked)) {
		if err := checkGate(name, asked[name], c.minor); err != nil {
			errs = append(errs, err)
		} else if asked[name] != gates()[name].at(c.minor).on {
			c.gates[name] = asked[name]
		}
	}
	c.featureGates = formatGates(c.gates)
	return errors.Join(errs...)
}

func parseGate(pair string) (name string, on bool, err error) {
	name, value, hasValue := strings.Cut(pair, "=")
	name, value = strings.TrimPrefix(strings.TrimSpace(name), "kube:"), strings.TrimSpace(value)
	on, err = strconv.ParseBool(value)
	switch component, _, qualified := strings.Cut(name, ":"); {
	case qualified:
		err = fmt.Errorf("component not registered: %s", component)
	case !hasValue:
		err = fmt.Errorf("missing bool value for %s", name)
	case err != nil:
		err = fmt.Errorf("invalid value of %s=%s: it must be true or false", name, value)
	}
	return name, on, err
}

func formatGates(set map[string]bool) string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(set)) {
		pairs = append(pairs, fmt.Sprintf("%s=%t", name, set[name]))
	}
	return strings.Join(pairs, ",")
}

// expand replaces AllAlpha or AllBeta by the gates of that stage that are not asked for by name.
func (c *choices) expand(asked map[string]bool, all, stageName string) {
	on, given := asked[all]
	if !given {
		return
	}
	delete(asked, all)
	for name, g := range gates() {
		if _, named := asked[name]; !named && g.existsIn(c.minor) && g.at(c.minor).name == stageName {
			asked[name] = on
		}
	}
}

func checkGate(name string, on bool, minor int) error {
	g := gates()[name]
	switch current := g.at(minor); {
	case !g.existsIn(minor):
		return fmt.Errorf("unrecognized feature gate: %s", name)
	case on == current.on:
		return nil
	case current.locked:
		return fmt.Errorf("cannot set feature gate %s to %t, feature is locked to %t", name, on, current.on)
	case g.effect == "refused" || current.refused:
		return fmt.Errorf("mini-apiserver cannot honour the feature gate %s=%t", name, on)
	}
	return nil
}

// StillSettable returns remembered gates without those that a release has removed, or locked to the other value.
func StillSettable(featureGates, release string) string {
	minor, _, err := parseRelease(release)
	if err != nil {
		return featureGates // [New] reports it
	}
	pairs := slices.DeleteFunc(strings.Split(featureGates, ","), func(pair string) bool {
		name, on, _ := parseGate(pair) // they were accepted once
		g, known := gates()[name]      // AllAlpha and AllBeta are not, and always stay
		return known && (!g.existsIn(minor) || g.at(minor).locked && g.at(minor).on != on)
	})
	return strings.Join(pairs, ",")
}
