package bounds

import (
	"bytes"
	"fmt"

	"go.yaml.in/yaml/v3"
)

// YAML refuses a document whose aliases stand for too many bytes. The library counts only their nodes,
// and so lets a long text be repeated without end.
func YAML(document []byte) error {
	if !bytes.ContainsRune(document, '&') || !bytes.ContainsRune(document, '*') {
		return nil
	}
	var root yaml.Node
	if err := yaml.Unmarshal(document, &root); err != nil {
		return err
	}
	if expandedSize(&root, map[*yaml.Node]int{}) > MaxBytes {
		return fmt.Errorf("its aliases expand to more than %d bytes", MaxBytes)
	}
	return nil
}

// expandedSize stops counting just past the limit.
func expandedSize(node *yaml.Node, anchored map[*yaml.Node]int) int {
	const tooMuch = MaxBytes + 1
	if node.Kind == yaml.AliasNode {
		if size, complete := anchored[node.Alias]; complete {
			return size
		}
		return tooMuch // it stands inside what it names
	}
	size := 1 + len(node.Value)
	for _, child := range node.Content {
		size = min(size+expandedSize(child, anchored), tooMuch)
	}
	if node.Anchor != "" {
		anchored[node] = size
	}
	return size
}
