package process

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ScriptArgs returns the command that runs a script, which need not be executable. A shell script stops at the first
// command that fails, and may have a byte order mark and Windows' line ends.
func ScriptArgs(path string) ([]string, error) {
	raw, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if path, err = filepath.Abs(path); err != nil {
		return nil, err
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	if bytes.IndexByte(text, 0) >= 0 {
		return []string{path}, nil // a compiled program
	}
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))

	args := []string{"bash"}
	if _, err := exec.LookPath("bash"); err != nil {
		args = []string{"sh"}
	}
	firstLine, _, _ := strings.Cut(string(text), "\n")
	if interpreter, found := strings.CutPrefix(firstLine, "#!"); found && strings.TrimSpace(interpreter) != "" {
		args = strings.Fields(interpreter)
	}
	isShell := func(word string) bool {
		return slices.Contains([]string{"sh", "bash", "dash", "ksh", "zsh"}, filepath.Base(word))
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	switch {
	case !slices.ContainsFunc(args, isShell):
		return append(args, path), nil
	case bytes.Equal(text, raw) && info.Mode().IsRegular(): // a pipe can be read only once
		return append(args, "-e", path), nil
	default:
		return append(args, "-e", "-c", string(text), path), nil
	}
}
