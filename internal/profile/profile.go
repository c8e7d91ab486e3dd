// Package profile says which Kubernetes a cluster stands for: its release, feature gates, served APIs and admission
// plugins. Rules ask a [Profile] instead of a global, so clusters that differ can share a process, and they ask for
// a gate, never for a version number.
//
// What differs between releases is data, in gates.txt, fields.txt and resources.txt. Start reading at [New].
package profile

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// The minor versions of the releases that we can stand for. The newest is that of the libraries in go.mod.
const (
	oldest = 30
	newest = 37
)

// defaultPatch returns the patch version that stands for a release when the user names none.
func defaultPatch(minor int) int {
	return [newest - oldest + 1]int{3, 4, 3, 4, 3, 4, 0, 2}[minor-oldest]
}

// NoGates as [Options.FeatureGates] is a list without gates, which replaces those that the data remembers.
const NoGates = ","

// Options choose a [Profile], in the syntax of the flags. The zero value is the newest release as it comes.
type Options struct {
	// KubernetesVersion is such as "1.31", "v1.31.4" or "1.31.x".
	KubernetesVersion string
	// FeatureGates is such as "ImageVolume=true,WatchList=false".
	FeatureGates string
	// RuntimeConfig is such as "batch/v1=false".
	RuntimeConfig string
	// DisabledAdmission names admission plugins to leave out.
	DisabledAdmission []string
}

// Profile is an immutable value. The zero value is that of empty [Options].
type Profile struct{ chosen *choices }

type choices struct {
	minor, patch int
	// gates holds those that are set against their default.
	gates map[string]bool
	// featureGates is gates in the syntax of the flag, sorted.
	featureGates      string
	namedGates        string
	runtimeConfig     map[string]bool
	disabledAdmission []string
}

var defaults = choices{minor: newest, patch: defaultPatch(newest)}

func (p Profile) get() *choices { return cmp.Or(p.chosen, &defaults) }

// New returns the profile that the options choose, or says what is wrong with them.
func New(options Options) (Profile, error) {
	c := &choices{disabledAdmission: slices.Clone(options.DisabledAdmission)}
	var err error
	if c.minor, c.patch, err = parseRelease(options.KubernetesVersion); err != nil {
		return Profile{}, err
	}
	if err := c.setGates(options.FeatureGates); err != nil {
		return Profile{}, fmt.Errorf("feature gates of Kubernetes 1.%d: %w", c.minor, err)
	}
	if err := c.setRuntimeConfig(options.RuntimeConfig); err != nil {
		return Profile{}, fmt.Errorf("runtime config of Kubernetes 1.%d: %w", c.minor, err)
	}
	return Profile{c}, nil
}

// Resume is [New] for data that was last served as a release with these gates. What the options leave empty is kept.
// A newer release is an upgrade, and an older one is refused, because it would lose the fields that it does not know.
func Resume(options Options, release, featureGates string) (Profile, error) {
	stored, _, err := parseRelease(release)
	if err != nil {
		return Profile{}, fmt.Errorf("the data is from a later mini-apiserver: %w", err)
	}
	options.KubernetesVersion = cmp.Or(options.KubernetesVersion, release)
	minor, _, err := parseRelease(options.KubernetesVersion)
	if err != nil {
		return Profile{}, err
	}
	if minor < stored {
		return Profile{}, fmt.Errorf("the data is that of Kubernetes 1.%d, and cannot go back to 1.%d: "+
			"name 1.%[1]d or a later release, or start with new data", stored, minor)
	}
	if options.FeatureGates != "" {
		return New(options)
	}
	options.FeatureGates = StillSettable(featureGates, options.KubernetesVersion)
	p, err := New(options)
	if err != nil && options.FeatureGates != "" {
		err = fmt.Errorf("%w (the data remembers the gates %s, until others are named)", err, options.FeatureGates)
	}
	return p, err
}

// A vendor's suffix, as in "v1.31.4-gke.100", is taken and ignored.
var releaseSyntax = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^v?1\.(\d\d)(?:\.x|\.(\d{1,3})(?:[-+][\w.+-]+)?)?$`)
})

func parseRelease(text string) (minor, patch int, err error) {
	if text == "" {
		return defaults.minor, defaults.patch, nil
	}
	match := releaseSyntax().FindStringSubmatch(strings.TrimSpace(text))
	if match != nil {
		minor, _ = strconv.Atoi(match[1])
	}
	if minor < oldest || minor > newest {
		return 0, 0, fmt.Errorf("the Kubernetes version %q is not one of 1.%d to 1.%d", text, oldest, newest)
	}
	if patch, err = strconv.Atoi(match[2]); err != nil {
		patch = defaultPatch(minor)
	}
	return minor, patch, nil
}

// Release returns the Kubernetes release, such as "v1.37.2".
func (p Profile) Release() string { return fmt.Sprintf("v1.%d.%d", p.get().minor, p.get().patch) }

// Minor returns the release's minor version. It is for libraries that take a version; rules ask [Profile.Enabled].
func (p Profile) Minor() int { return p.get().minor }

// FeatureGates returns the gates that are set against their default, in the syntax of the flag.
func (p Profile) FeatureGates() string { return p.get().featureGates }

// NamedGates returns all the gates that the options named, in the same syntax. They are the ones to remember,
// as a later release may have other defaults.
func (p Profile) NamedGates() string { return p.get().namedGates }

// Key is equal for profiles with the same rules: the minor version and the gates. Process-wide caches use it.
type Key struct {
	minor        int
	featureGates string
}

// Key returns the profile's [Key].
func (p Profile) Key() Key { return Key{p.get().minor, p.get().featureGates} }

// String returns such as "Kubernetes 1.33 with ImageVolume=true".
func (k Key) String() string {
	return strings.TrimSuffix(fmt.Sprintf("Kubernetes 1.%d with %s", k.minor, k.featureGates), " with ")
}

// AdmissionEnabled reports whether an admission plugin runs.
func (p Profile) AdmissionEnabled(plugin string) bool {
	return !slices.Contains(p.get().disabledAdmission, plugin)
}
