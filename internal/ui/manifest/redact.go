package manifest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// What stands in place of a secret. No digest does, since a weak password could be guessed from one.
const (
	hidden        = "(hidden)"
	hiddenChanged = "(hidden, changed)"
)

var (
	// Before a value, YAML allows space, a tag, an anchor and comments. Quoted text has its line breaks escaped.
	secretKind = lazyPattern(`kind(\W|\\[nrt]|[!&]\S+|#.*)+Secret(List)?\b`)
	secretData = lazyPattern(`(\b|\\[nrt])(data|stringData)(\W|\\[nrt])*:`)
	// A token, a private key, or the base64 of gzip, as which Helm and others keep whole manifests.
	credentials = lazyPattern(`eyJ[\w-]+\.[\w-]+\.[\w-]+|-----BEGIN [A-Z ]*PRIVATE KEY(?s:.*)|H4sI[\w+/=\r\n]{20,}`)
)

func lazyPattern(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// Redact hides text that quotes a Secret, as a last-applied annotation may, or that holds one of the known secrets.
// It also hides any token or private key within text.
func Redact(text string, known ...string) string {
	if slices.ContainsFunc(known, func(secret string) bool { return strings.Contains(text, secret) }) {
		return hidden
	}
	return redactText(text, hidden)
}

// Secrets returns the values of the Secrets that an object carries, for [Redact].
func Secrets(object []byte) []string {
	if !bytes.Contains(object, []byte(`"kind":"Secret`)) {
		return nil
	}
	tree := decode(object)
	return appendHidden(nil, tree, redactMap(tree, nil))
}

// appendHidden appends the scalars of a value that its redacted form lacks.
func appendHidden(secrets []string, value, shown any) []string {
	for name, child := range asMap(value) {
		secrets = appendHidden(secrets, child, asMap(shown)[name])
	}
	for i, item := range asList(value) {
		secrets = appendHidden(secrets, item, itemAt(asList(shown), i))
	}
	if value == nil || value == "" || asMap(value) != nil || asList(value) != nil || shown == value {
		return secrets
	}
	// A column that points at a whole map prints it as JSON.
	encoded, _ := json.Marshal(value) // it was JSON before
	return append(secrets, fmt.Sprint(value), strings.Trim(string(encoded), `"`))
}

func redactText(text, mark string) string {
	if strings.Contains(text, "Secret") && secretKind().MatchString(text) && secretData().MatchString(text) {
		return mark
	}
	if strings.Contains(text, "eyJ") || strings.Contains(text, "PRIVATE KEY") || strings.Contains(text, "H4sI") {
		return credentials().ReplaceAllLiteralString(text, mark)
	}
	return text
}

// redact returns a copy of a value without secrets. previous is what it replaces, or nil.
func redact(value, previous any) any {
	switch value := value.(type) {
	case string:
		return redactText(value, markFor(value, previous))
	case map[string]any:
		return redactMap(value, asMap(previous))
	case []any:
		items, old := make([]any, len(value)), asList(previous)
		for i := range value {
			items[i] = redact(value[i], itemAt(old, i))
		}
		return items
	default:
		return value
	}
}

// redactMap also finds a Secret at any depth, since custom resources carry whole manifests.
func redactMap(fields, previous map[string]any) map[string]any {
	shown := make(map[string]any, len(fields))
	for name, value := range fields {
		shown[name] = redact(value, previous[name])
	}
	switch fields["kind"] {
	case "Secret":
		hideSecret(shown, fields, previous)
	case "SecretList": // its items have no kind
		items, old := asList(shown["items"]), asList(previous["items"])
		for i, item := range asList(fields["items"]) {
			hideSecret(asMap(items[i]), asMap(item), asMap(itemAt(old, i)))
		}
	}
	return shown
}

// hideSecret changes shown, which is the copy of a Secret's fields.
func hideSecret(shown, fields, previous map[string]any) {
	for _, name := range []string{"data", "stringData"} {
		if value, has := fields[name]; has {
			shown[name] = hideValues(value, previous[name], nil)
		}
	}
	// Many tools besides kubectl keep a copy of what they applied, each in an annotation and an encoding of its own.
	if annotations, has := asMap(fields["metadata"])["annotations"]; has {
		old := asMap(previous["metadata"])["annotations"]
		asMap(shown["metadata"])["annotations"] = hideValues(annotations, old, isHarmlessAnnotation)
	}
}

// hideValues keeps a map's keys, and the values of those that are harmless, which may be nil.
func hideValues(values, previous any, isHarmless func(key string) bool) any {
	fields, isMap := values.(map[string]any)
	if !isMap {
		return markFor(values, previous)
	}
	shown := make(map[string]any, len(fields))
	for key, value := range fields {
		shown[key] = markFor(value, asMap(previous)[key])
		if isHarmless != nil && isHarmless(key) {
			shown[key] = redact(value, nil)
		}
	}
	return shown
}

func isHarmlessAnnotation(key string) bool {
	switch key {
	case "kubernetes.io/service-account.name", "kubernetes.io/service-account.uid",
		"meta.helm.sh/release-name", "meta.helm.sh/release-namespace":
		return true
	default:
		return false
	}
}

func markFor(value, previous any) string {
	if previous == nil || reflect.DeepEqual(value, previous) {
		return hidden
	}
	return hiddenChanged
}

// itemAt returns nil if the list is too short.
func itemAt(items []any, i int) any {
	if i < len(items) {
		return items[i]
	}
	return nil
}
