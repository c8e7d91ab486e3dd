package api

import (
	"net/http"
	"runtime"
	"runtime/debug"
	"strings"

	"k8s.io/apimachinery/pkg/version"

	"github.com/mini-apiserver/mini-apiserver/internal/kubeversion"
)

// release is set by the linker for a packaged build.
var release string

// Version returns what /version answers: the Kubernetes release, which clients such as helm check,
// with ours as its build metadata.
func Version() version.Info {
	const module = "github.com/mini-apiserver/mini-apiserver"
	info := version.Info{
		Major: "1", Minor: kubeversion.Minor,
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
	info.GitVersion = kubeversion.Release + "+mini-apiserver"
	if own != "" {
		info.GitVersion += "." + strings.ReplaceAll(own, "+", ".")
	}
	return info
}

func serveVersion(w http.ResponseWriter, r *http.Request) error {
	return serveJSON(w, r, "application/json", Version())
}
