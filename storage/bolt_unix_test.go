//go:build unix

package storage

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"testing/synctest"
)

// inChildProcess runs the test again in a child, for a limit that holds for a whole process. It is true in the child.
func inChildProcess(t *testing.T) bool {
	const variable = "MINI_APISERVER_TEST_CHILD"
	if os.Getenv(variable) != "" {
		return true
	}
	child := exec.CommandContext(t.Context(), must(os.Executable()), "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), variable+"=1")
	if output, err := child.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return false
}

func TestTheSystemsLimitOnFileSizeFailsWritesAndHeals(t *testing.T) {
	if !inChildProcess(t) {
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

func TestReplacingADataFileKeepsItsLinkOwnerAndMode(t *testing.T) {
	uid, gid := os.Getuid(), os.Getgid()
	if uid == 0 {
		uid, gid = 1234, 5678
	}
	for name, replace := range map[string]func(link string){
		"compact": func(link string) { succeed(t, CompactBolt(link)) },
		"restore": func(link string) { must(RestoreBolt(link, sample(), true)) },
		"restore over damage": func(link string) {
			succeed(t, os.Truncate(link, 10))
			must(RestoreBolt(link, sample(), true))
		},
	} {
		target, link := dataPath(t), dataPath(t)
		succeed(t, os.Symlink(target, link))
		if _, err := OpenBolt(link); !errors.Is(err, fs.ErrNotExist) {
			t.Fatalf("a server on a dangling link: got %v", err)
		}
		must(RestoreBolt(link, sample(), false))
		succeed(t, errors.Join(os.Chown(target, uid, gid), os.Chmod(target, 0o640)))
		replace(link)
		info := must(os.Stat(target))
		owner := info.Sys().(*syscall.Stat_t)
		got := fmt.Sprintln(must(os.Readlink(link)), owner.Uid, owner.Gid, info.Mode(), len(must(ReadSnapshot(target)).Records))
		if want := fmt.Sprintln(target, uid, gid, "-rw-r-----", 2); got != want {
			t.Errorf("%s: got %swant %s", name, got, want)
		}
	}
}

func TestSavingOverASnapshotKeepsItsLinkAndMode(t *testing.T) {
	target, link := fileOf(t, encoded(t, Snapshot{Revision: 1})), dataPath(t)
	succeed(t, errors.Join(os.Symlink(target, link), os.Chmod(target, 0o640)))
	must(SaveSnapshot(link, bytes.NewReader(encoded(t, sample()))))
	got := []string{must(os.Readlink(link)), must(os.Stat(target)).Mode().String(), fmt.Sprint(must(ReadSnapshot(target)).Revision)}
	equal(t, got, target, "-rw-r-----", "9")
}
