//go:build unix

package storage

import (
	"os"
	"os/exec"
	"syscall"
	"testing"
	"testing/synctest"
)

// The limit holds for a whole process, so the test runs again in a child.
func TestTheSystemsLimitOnFileSizeFailsWritesAndHeals(t *testing.T) {
	const inChild = "MINI_APISERVER_TEST_CHILD"
	if os.Getenv(inChild) == "" {
		child := exec.CommandContext(t.Context(), must(os.Executable()), "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), inChild+"=1")
		if output, err := child.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		return
	}
	synctest.Test(t, func(t *testing.T) {
		var usual syscall.Rlimit
		succeed(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual))
		path := dataPath(t)
		testFullDisk(t, path, openFile(t, path), func(full bool) {
			limit := usual
			if full {
				limit.Cur = 256 << 10
			}
			succeed(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit))
		})
	})
}
