package process

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// thread is a thread of a process, with its folder in /proc.
type thread struct {
	pid int
	dir string
}

// threads returns those of a process and of its descendants. Without Linux's /proc there are none.
func threads(pid int) (all []thread) {
	tasks := filepath.Join("/proc", strconv.Itoa(pid), "task")
	entries, _ := os.ReadDir(tasks) // any of these can end at any moment
	for _, entry := range entries {
		dir := filepath.Join(tasks, entry.Name())
		all = append(all, thread{pid, dir})
		children, _ := os.ReadFile(filepath.Join(dir, "children"))
		for child := range strings.FieldsSeq(string(children)) {
			if pid, err := strconv.Atoi(child); err == nil {
				all = append(all, threads(pid)...)
			}
		}
	}
	return all
}

// isBusy reports whether a thread of a process or of its descendants runs, or waits for a CPU or a disk.
// CPU time could not tell: a starved process uses none.
func isBusy(pid int) bool {
	return slices.ContainsFunc(threads(pid), func(t thread) bool {
		stat, _ := os.ReadFile(filepath.Join(t.dir, "stat"))
		state := stat[bytes.LastIndexByte(stat, ')')+1:]
		return bytes.HasPrefix(state, []byte(" R")) || bytes.HasPrefix(state, []byte(" D"))
	})
}

// killTree also reaches descendants that have left the process group, as those of timeout(1) do.
func killTree(root *os.Process) {
	descendants := map[int]bool{}
	for _, t := range threads(root.Pid) {
		descendants[t.pid] = true
	}
	_ = root.Kill() // fails only if it has ended
	for pid := range descendants {
		if process, err := os.FindProcess(pid); err == nil {
			_ = process.Kill()
			_ = process.Release()
		}
	}
}
