package explore

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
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
