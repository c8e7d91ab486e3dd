package profile

import (
	_ "embed"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

//go:embed resources.txt
var resourcesTable string

var resources = sync.OnceValue(func() map[string]span {
	all := map[string]span{}
	for row := range rows(resourcesTable) {
		all[row[0]] = parseSpan(row[1:])
	}
	return all
})

// Serves reports whether a built-in resource is served, or its subresource if that is not empty.
func (p Profile) Serves(resource schema.GroupVersionResource, subresource string) bool {
	groupVersion := resource.GroupVersion().String()
	path := groupVersion + "/" + resource.Resource
	wanted := true
	for _, name := range []string{groupVersion, path, path + "/" + subresource} {
		if s, listed := resources()[name]; listed {
			if !s.covers(p.Minor()) || !s.isOpen(p) {
				return false
			}
			wanted = wanted && !slices.Contains(s.notes, "optional")
		}
	}
	// As in kube-apiserver, the more exact key wins.
	for _, key := range []string{"api/all", "api/" + maturity(resource.Version), groupVersion, path} {
		if on, given := p.get().runtimeConfig[key]; given {
			wanted = on
		}
	}
	return wanted
}

func maturity(version string) string {
	for _, stage := range []string{"alpha", "beta"} {
		if strings.Contains(version, stage) {
			return stage
		}
	}
	return "ga"
}

// setRuntimeConfig reads the value of --runtime-config.
func (c *choices) setRuntimeConfig(flag string) error {
	c.runtimeConfig = map[string]bool{}
	for pair := range strings.SplitSeq(flag, ",") {
		key, value, _ := strings.Cut(strings.TrimSpace(pair), "=")
		if key == "" {
			continue
		}
		on, err := strconv.ParseBool(value)
		if value == "" {
			on = true
		} else if err != nil {
			return fmt.Errorf("invalid value of %s=%s: it must be true or false", key, value)
		}
		if rest, isCore := strings.CutPrefix(key, "api/v1"); isCore {
			key = "v1" + rest
		}
		if on && !c.canServe(key) {
			return fmt.Errorf("mini-apiserver cannot honour %s=true: it lacks those alpha or beta APIs", key)
		}
		c.runtimeConfig[key] = on
	}
	return nil
}

// canServe reports whether we have all that a key of --runtime-config turns on.
func (c *choices) canServe(key string) bool {
	parts := strings.Split(key, "/")
	if len(parts) < 2 || parts[0] == "v1" || key != "api/all" && maturity(parts[1]) == "ga" {
		return true
	}
	s, listed := resources()[parts[0]+"/"+parts[1]]
	return listed && s.covers(c.minor)
}

// ConfiguredGroups returns the API groups that the runtime config names, so that a mistyped one can be refused.
func (p Profile) ConfiguredGroups() []string {
	var groups []string
	for key := range p.get().runtimeConfig {
		if group, _, _ := strings.Cut(key, "/"); group != "api" && group != "v1" {
			groups = append(groups, group)
		}
	}
	slices.Sort(groups)
	return slices.Compact(groups)
}
