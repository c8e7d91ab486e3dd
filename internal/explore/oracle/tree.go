package oracle

import (
	"encoding/base64"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mini-apiserver/mini-apiserver/internal/harness"
	"github.com/mini-apiserver/mini-apiserver/internal/sysutil"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// node is a field in the form in which it is compared. An absent or empty field is nil.
type node struct {
	// value is that of a leaf, much as in JSON.
	value string
	// children have keys such as ".spec", "[0]" and "[Ready]", which join into a path.
	children map[string]*node
}

// The values of an observedGeneration, since the number itself tells only how many writes there were.
const (
	current = "current"
	behind  = "behind"
)

var (
	// droppedPaths hold what the server keeps for itself, or what the object's key says already.
	droppedPaths = []string{
		".apiVersion", ".kind", ".metadata.name", ".metadata.namespace", ".metadata.generateName",
		".metadata.creationTimestamp", ".metadata.deletionGracePeriodSeconds", ".metadata.generation",
		".metadata.managedFields", ".spec.nodeName",
	}
	// droppedKeys count writes. They are dropped anywhere, since controllers copy annotations.
	droppedKeys = []string{
		"deployment.kubernetes.io/revision", "deprecated.daemonset.template.generation", harness.ConflictAnnotation,
	}
	// builtInStatus lists the resources whose status follows from their spec and from how it got there.
	builtInStatus = []string{
		"pods", "nodes", "persistentvolumeclaims", "persistentvolumes", "replicationcontrollers", "resourcequotas",
		"deployments.apps", "replicasets.apps", "statefulsets.apps", "daemonsets.apps", "jobs.batch", "cronjobs.batch",
		"poddisruptionbudgets.policy", "horizontalpodautoscalers.autoscaling",
	}
	keptBuiltInStatus = regexp.MustCompile(`^(phase|succeeded|replicas|(ready|updated)Replicas)$`)

	timestamp = regexp.MustCompile(`\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)?`)
	// The addresses of pods and load balancers are given out in order, so undisturbed runs can agree on them.
	simulatedAddress = regexp.MustCompile(`\b(10\.(12[89]|1[3-9]\d|2\d\d)|198\.1[89])\.\d+\.\d+\b`)
	tokenVolume      = regexp.MustCompile(`^kube-api-access-\w{5}$`)
)

type treeBuilder struct {
	resource   string
	generation int64
}

func newTree(record *storage.Record) *node {
	object := gjson.ParseBytes(record.Value)
	return treeBuilder{record.Resource, object.Get("metadata.generation").Int()}.build("", object)
}

func (b treeBuilder) build(path string, value gjson.Result) *node {
	children := map[string]*node{}
	add := func(key string, child gjson.Result) {
		if built := b.build(path+key, child); built != nil {
			children[key] = built
		}
	}
	switch {
	case value.IsObject():
		for key, child := range value.Map() {
			if !b.isDropped(path, key) {
				add("."+sysutil.Printable(key), child)
			}
		}
	case value.IsArray():
		for key, item := range keyItems(path, value.Array()) {
			add("["+sysutil.Printable(maskTokenVolume(key))+"]", item)
		}
	default:
		return b.leaf(path, value)
	}
	if len(children) == 0 {
		return nil
	}
	return &node{children: children}
}

func (b treeBuilder) isDropped(parent, key string) bool {
	switch {
	case parent == ".status" && slices.Contains(builtInStatus, b.resource):
		return !keptBuiltInStatus.MatchString(key)
	case isCondition(parent):
		// The type is in the path, and the others tell how the state was reached.
		return key == "type" || key == "reason" || key == "message" || strings.HasSuffix(key, "Time")
	default:
		return slices.Contains(droppedKeys, key) || slices.Contains(droppedPaths, parent+"."+key)
	}
}

func (b treeBuilder) leaf(path string, value gjson.Result) *node {
	isZero := slices.Contains([]string{`""`, "0", "false"}, value.Raw)
	switch {
	case value.Type == gjson.Null, isZero && isStatus(path):
		return nil
	case strings.HasSuffix(path, ".observedGeneration") && value.Int() == b.generation:
		return &node{value: current}
	case strings.HasSuffix(path, ".observedGeneration"):
		return &node{value: behind}
	case value.Type != gjson.String:
		return &node{value: value.Raw}
	}
	text := maskTokenVolume(value.Str)
	if b.resource == "secrets" && strings.HasPrefix(path, ".data.") { // so that a copy elsewhere is seen to be one
		decoded, _ := base64.StdEncoding.DecodeString(text) // the server has validated it
		text = string(decoded)
	}
	text = simulatedAddress.ReplaceAllString(timestamp.ReplaceAllString(text, "(time)"), "(address)")
	return &node{value: strconv.Quote(text)}
}

func maskTokenVolume(name string) string {
	return tokenVolume.ReplaceAllString(name, "kube-api-access")
}

// keyItems gives the items of a list keys that do not depend on their order, where that order means nothing.
func keyItems(path string, items []gjson.Result) map[string]gjson.Result {
	for _, field := range []string{"name", "type"} {
		keyed := map[string]gjson.Result{}
		for _, item := range items {
			if key := item.Get(field).Str; key != "" {
				keyed[key] = item
			}
		}
		// The names of owners, and those in a status, are often generated. They would make every item unknown.
		if len(keyed) == len(items) && (field == "type" || !isStatus(path) && path != ".metadata.ownerReferences") {
			return keyed
		}
	}
	if isStatus(path) || strings.HasPrefix(path, ".metadata.") {
		slices.SortFunc(items, func(a, b gjson.Result) int {
			return strings.Compare(a.Get("name").Str+a.Raw, b.Get("name").Str+b.Raw)
		})
	}
	keyed := map[string]gjson.Result{}
	for i, item := range items {
		keyed[strconv.Itoa(i)] = item
	}
	return keyed
}

func isStatus(path string) bool { return strings.HasPrefix(path, ".status.") }

func isCondition(path string) bool {
	i := strings.LastIndex(path, "[")
	return isStatus(path) && strings.HasSuffix(path, "]") && i > 0 && strings.HasSuffix(path[:i], "onditions")
}

func (n *node) child(key string) *node {
	if n == nil {
		return nil
	}
	return n.children[key]
}

// text is empty for an absent field.
func (n *node) text() string {
	if n == nil {
		return ""
	}
	return n.value
}

func (n *node) isTerminating() bool { return n.child(".metadata").child(".deletionTimestamp") != nil }

func (n *node) equal(other *node) bool {
	return n.value == other.value && maps.EqualFunc(n.children, other.children, (*node).equal)
}

// merge returns one tree for objects that cannot be paired by name. Each leaf has all of their values, sorted.
func merge(trees []*node) *node {
	var values []string
	children := map[string][]*node{}
	for _, tree := range trees {
		if tree.value != "" {
			values = append(values, tree.value)
		}
		for key, child := range tree.children {
			children[key] = append(children[key], child)
		}
	}
	slices.Sort(values)
	merged := &node{value: strings.Join(values, ", "), children: map[string]*node{}}
	for key, group := range children {
		merged.children[key] = merge(group)
	}
	return merged
}
