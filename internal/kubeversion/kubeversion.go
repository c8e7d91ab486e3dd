// Package kubeversion names the Kubernetes release of the libraries in go.mod. A test of /version holds the two together.
package kubeversion

// The release, and its minor version.
const (
	Minor   = "37"
	Release = "v1." + Minor + ".2"
)
