package manifests

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// root returns the source's tree, or nil if the parser that tells lines cannot read it.
func (s *source) root() *yaml.Node {
	s.parseTree.Do(func() {
		var document yaml.Node
		decoder := yaml.NewDecoder(bytes.NewReader(s.text))
		if s.treeErr = decoder.Decode(&document); s.treeErr == nil {
			s.treeErr = decoder.Decode(new(yaml.Node))
		}
		if errors.Is(s.treeErr, io.EOF) {
			s.treeErr = nil
		}
		if s.treeErr == nil && len(document.Content) > 0 {
			s.tree = document.Content[0]
		}
	})
	return s.tree
}

// firstLine returns the first line of the text that is no comment or marker.
func (s *source) firstLine() (number int, text string) {
	for line := range bytes.Lines(s.text) {
		number++
		line = bytes.TrimPrefix(line, []byte("---"))
		if content := bytes.TrimSpace(line); len(content) > 0 && content[0] != '#' {
			return number, string(line)
		}
	}
	return number, ""
}

func (s *source) line(path string) int {
	if path == "." || s.root() == nil {
		first, _ := s.firstLine()
		return s.linesBefore + first
	}
	line, _ := locate(s.root(), s.root().Line, path)
	return s.linesBefore + line
}

// locate follows a path from a node at a line, and returns the line that it reaches and how much of the path is left.
// Errors spell paths in several ways: a key may hold dots, stand in brackets, or lack the index of its list item.
func locate(node *yaml.Node, line int, path string) (reached, left int) {
	path = strings.TrimLeft(path, ".[]")
	reached, left = line, len(path)
	follow := func(child *yaml.Node, childLine int, rest string) {
		if found, stillLeft := locate(child, childLine, rest); stillLeft < left {
			reached, left = found, stillLeft
		}
	}
	switch {
	case path == "":
	case node.Kind == yaml.MappingNode:
		for i := 0; i < len(node.Content); i += 2 {
			key := node.Content[i]
			if rest, ok := strings.CutPrefix(path, key.Value); ok && (rest == "" || strings.Contains(".[]", rest[:1])) {
				follow(node.Content[i+1], key.Line, rest)
			}
		}
	case node.Kind == yaml.SequenceNode:
		number, rest, _ := strings.Cut(path, "]")
		if i, err := strconv.Atoi(number); err == nil && i >= 0 && i < len(node.Content) {
			follow(node.Content[i], node.Content[i].Line, rest)
			break
		}
		for _, item := range node.Content {
			follow(item, item.Line, path)
		}
	}
	return reached, left
}

// repeatedKey finds the first key that a mapping in a tree has twice.
func (s *source) repeatedKey(node *yaml.Node) *LineError {
	if node == nil {
		return nil
	}
	seen := map[string]int{}
	for i, child := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 0 && child.Value != "<<" {
			if first, repeated := seen[child.Value]; repeated {
				message := fmt.Sprintf("mapping key %q already defined at line %d", child.Value, s.linesBefore+first)
				return &LineError{s.linesBefore + child.Line, message}
			}
			seen[child.Value] = child.Line
		}
		if repeated := s.repeatedKey(child); repeated != nil {
			return repeated
		}
	}
	return nil
}
