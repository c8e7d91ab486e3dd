package api

import (
	"net/http"
	"runtime"
	"runtime/debug"
	"strings"

	"k8s.io/apimachinery/pkg/version"
)

// The Kubernetes release of the libraries in go.mod. A test holds the two together.
const kubernetesMinor, kubernetesPatch = "37", "2"

// release is set by the linker for a packaged build.
var release string

// Version returns what /version answers: the Kubernetes release, which clients such as helm check,
// with ours as its build metadata.
func Version() version.Info {
	const module = "github.com/mini-apiserver/mini-apiserver"
	info := version.Info{
		Major: "1", Minor: kubernetesMinor,
		GoVersion: runtime.Version(), Compiler: runtime.Compiler, Platform: runtime.GOOS + "/" + runtime.GOARCH,
	}
	own := release
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append(build.Deps, &build.Main) {
			if own == "" && m.Path == module && strings.HasPrefix(m.Version, "v") {
				own = m.Version
			}
		}
	}
	info.GitVersion = "v1." + kubernetesMinor + "." + kubernetesPatch + "+mini-apiserver"
	if own != "" {
		info.GitVersion += "." + strings.ReplaceAll(own, "+", ".")
	}
	return info
}

func serveVersion(w http.ResponseWriter, r *http.Request) error {
	return serveJSON(w, r, "application/json", Version())
}
