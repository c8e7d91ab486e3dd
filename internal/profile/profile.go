// Package profile says which Kubernetes a cluster stands for. Rules ask a [Profile] instead of a global,
// so clusters that differ can share a process.
package profile

import "slices"

// Profile is an immutable value. The zero value is the newest release with its default admission plugins.
type Profile struct {
	disabledAdmission []string
}

// The release of the libraries in go.mod. A test of /version holds the two together.
const (
	newestMinor   = "37"
	newestRelease = "v1." + newestMinor + ".2"
)

// Release returns the Kubernetes release, such as "v1.37.2".
func (Profile) Release() string { return newestRelease }

// WithoutAdmission returns the profile with these admission plugins turned off.
func (p Profile) WithoutAdmission(plugins ...string) Profile {
	p.disabledAdmission = slices.Concat(p.disabledAdmission, plugins)
	return p
}

// AdmissionEnabled reports whether an admission plugin runs.
func (p Profile) AdmissionEnabled(plugin string) bool {
	return !slices.Contains(p.disabledAdmission, plugin)
}
