package manifest

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"
)

// Manager is an entry of an object's managed fields.
type Manager struct {
	Name        string `json:"name"`
	Operation   string `json:"operation"`
	Subresource string `json:"subresource"`
	Time        string `json:"time"`
}

// claim is the part of a manager's FieldsV1 that is about one value.
type claim struct {
	manager int
	fields  gjson.Result
}

// Managers returns an object's field managers and, for each line of its YAML, the indexes of those that own it.
func Managers(object []byte, lines []string) (managers []Manager, owners [][]int) {
	managers = []Manager{}
	var claims []claim
	for i, entry := range gjson.GetBytes(object, "metadata.managedFields").Array() {
		text := func(name string) string { return entry.Get(name).Str }
		managers = append(managers, Manager{text("manager"), text("operation"), text("subresource"), text("time")})
		claims = append(claims, claim{i, entry.Get("fieldsV1")})
	}
	owners = make([][]int, len(lines))
	var document yaml.Node
	// Only the parser says on which line a field stands.
	if yaml.Unmarshal([]byte(strings.Join(lines, "\n")), &document) == nil && len(document.Content) > 0 {
		attribute(document.Content[0], claims, owners)
	}
	return managers, owners
}

// attribute sets the owners of a node's children. The owners given end with the node's last line.
func attribute(node *yaml.Node, claims []claim, owners [][]int) {
	stride := 1
	if node.Kind == yaml.MappingNode {
		stride = 2 // keys and values take turns
	}
	members := make([]map[string]gjson.Result, len(claims))
	for i, c := range claims {
		members[i] = c.fields.Map()
	}
	for i := 0; i < len(node.Content); i += stride {
		head, value, end := node.Content[i], node.Content[i+stride-1], len(owners)
		if i+stride < len(node.Content) {
			end = min(end, node.Content[i+stride].Line-1)
		}
		var whole []int
		var parts []claim
		for j, c := range claims {
			fields := members[j]["f:"+head.Value]
			if node.Kind == yaml.SequenceNode {
				fields = claimOnItem(members[j], value, i)
			}
			if fields.Raw == "{}" {
				whole = append(whole, c.manager)
			} else if fields.Exists() {
				parts = append(parts, claim{c.manager, fields})
			}
		}
		if len(parts) > 0 && len(value.Content) > 0 {
			attribute(value, parts, owners[:end])
			continue
		}
		for line := head.Line - 1; line < end; line++ {
			owners[line] = whole
		}
	}
}

// claimOnItem finds the member that names an item of a list: by its key fields, its value or its index.
func claimOnItem(members map[string]gjson.Result, item *yaml.Node, index int) gjson.Result {
	for name, fields := range members {
		switch sort, text, _ := strings.Cut(name, ":"); {
		case sort == "k" && hasFields(item, gjson.Parse(text)),
			sort == "v" && gjson.Parse(text).String() == item.Value,
			sort == "i" && text == strconv.Itoa(index):
			return fields
		}
	}
	return gjson.Result{}
}

func hasFields(item *yaml.Node, wanted gjson.Result) bool {
	matches := true
	wanted.ForEach(func(name, value gjson.Result) bool {
		matches = false
		for pair := range slices.Chunk(item.Content, 2) {
			matches = matches || len(pair) == 2 && pair[0].Value == name.Str && pair[1].Value == value.String()
		}
		return matches
	})
	return matches
}
