package explore

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// matches reports whether a pattern names a text, or its beginning up to a separator. A * stands for anything.
func matches(pattern, text string) bool {
	expression := strings.ReplaceAll(regexp.QuoteMeta(strings.ToValidUTF8(pattern, "?")), `\*`, ".*")
	return regexp.MustCompile(`^` + expression + `($|[/@:.\[])`).MatchString(text)
}

func matchesAny(patterns []string, text string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return matches(pattern, text) })
}

// isIgnored reports whether the user has silenced a difference, or the deletion of a child, in a kind of plan.
func (c Config) isIgnored(kind Kind, key string) bool {
	return matchesAny(c.Ignore, key) || matchesAny(c.Ignore, string(kind)+":"+key)
}

func validateIgnore(pattern string) error {
	resource, _, _ := strings.Cut(pattern, "/")
	if kind, _, hasKind := strings.Cut(resource, ":"); pattern == "" || hasKind && !slices.Contains(kinds, Kind(kind)) {
		return fmt.Errorf("cannot ignore %q: the form is [PLAN:]RESOURCE/NAME[:FIELD], where PLAN is one of %v",
			pattern, kinds)
	}
	return nil
}

// checkIgnored refuses a pattern that can match nothing, since its resource is not one of these.
func (c Config) checkIgnored(resources sets.Set[string]) error {
	served := sets.List(resources)
	for _, pattern := range c.Ignore {
		resource, _, hasName := strings.Cut(pattern, "/")
		resource = resource[strings.Index(resource, ":")+1:]
		isNamed := func(name string) bool { return name == resource || !hasName && matches(resource, name) }
		if strings.Contains(resource, "*") || resource == controllerObject || slices.Contains(kinds, Kind(pattern)) ||
			resource != "" && slices.ContainsFunc(served, isNamed) {
			continue
		}
		example := "deployments.apps"
		isLike := func(name string) bool { return strings.HasPrefix(name, strings.ToLower(resource)) }
		if i := slices.IndexFunc(served, isLike); i >= 0 && resource != "" {
			example = served[i]
		}
		return fmt.Errorf("cannot ignore %q: the resource %q is not served; give its plural and any group, as in %s",
			pattern, resource, example)
	}
	return nil
}
