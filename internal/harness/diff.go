package harness

import (
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/mini-apiserver/mini-apiserver/internal/sysutil"
)

// diff returns a line for each field that an update changed, and nil for other entries.
func (e *entry) diff() []string {
	d := differ{secret: e.Resource == "secrets"}
	d.compare("", gjson.ParseBytes(e.before), gjson.ParseBytes(e.after))
	return d.lines
}

type differ struct {
	secret bool
	lines  []string
}

func (d *differ) compare(path string, before, after gjson.Result) {
	switch {
	case before.Raw == after.Raw || path == "metadata.managedFields":
	case before.IsObject() && after.IsObject():
		old, current := before.Map(), after.Map()
		for _, key := range sets.List(sets.KeySet(old).Union(sets.KeySet(current))) {
			d.compare(strings.TrimPrefix(path+"."+sysutil.Printable(key), "."), old[key], current[key])
		}
	case before.IsArray() && after.IsArray():
		old, current := before.Array(), after.Array()
		for i := range max(len(old), len(current)) {
			d.compare(path+"["+strconv.Itoa(i)+"]", itemAt(old, i), itemAt(current, i))
		}
	default:
		d.lines = append(d.lines, path+": "+d.show(path, before)+" -> "+d.show(path, after))
	}
}

// itemAt returns a value that does not exist if the list is too short.
func itemAt(items []gjson.Result, i int) gjson.Result {
	if i < len(items) {
		return items[i]
	}
	return gjson.Result{}
}

func (d *differ) show(path string, value gjson.Result) string {
	const longest = 120
	// kubectl apply keeps a copy of the whole Secret in an annotation.
	isHarmless := path == "type" || strings.HasPrefix(path, "metadata.") && !strings.HasPrefix(path, "metadata.annotations")
	switch {
	case !value.Exists():
		return "(none)"
	case d.secret && !isHarmless:
		return "(hidden)"
	case len(value.Raw) > longest:
		return strings.ToValidUTF8(value.Raw[:longest], "") + "..."
	default:
		return value.Raw
	}
}
