package profile

import (
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/version"
)

// buildVersion is this program's version. The linker sets it for a packaged build.
var buildVersion string

// Version returns what /version answers: the Kubernetes release, which clients such as helm check,
// with this program's version as its build metadata.
func (p Profile) Version() version.Info {
	const module = "github.com/mini-apiserver/mini-apiserver"
	info := version.Info{
		Major: "1", Minor: strconv.Itoa(p.Minor()),
		GoVersion: runtime.Version(), Compiler: runtime.Compiler, Platform: runtime.GOOS + "/" + runtime.GOARCH,
	}
	if p.Knows("pkg.version.Info", "emulationMinor") {
		info.EmulationMajor, info.EmulationMinor = info.Major, info.Minor
		info.MinCompatibilityMajor, info.MinCompatibilityMinor = info.Major, strconv.Itoa(p.Minor()-1)
	}
	own := buildVersion
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append(build.Deps, &build.Main) {
			if own == "" && m.Path == module && strings.HasPrefix(m.Version, "v") {
				own = m.Version
			}
		}
	}
	info.GitVersion = p.Release() + "+mini-apiserver"
	if own != "" {
		info.GitVersion += "." + strings.ReplaceAll(own, "+", ".")
	}
	return info
}
