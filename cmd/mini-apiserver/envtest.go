package main

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"

	"github.com/spf13/cobra"
)

func envtestCommand() *cobra.Command {
	var folder string
	command := &cobra.Command{
		Use:   "envtest",
		Short: "Print a folder in which this program stands in for envtest's kube-apiserver and etcd",
		Long: "Print a folder in which kube-apiserver and etcd are this program, and kubectl is the one on the PATH, if any.\n" +
			"Data is in memory, and no controllers run unless " + controllersVariable + " names some.",
		Example: "  KUBEBUILDER_ASSETS=$(mini-apiserver envtest) go test ./...",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			assets, err := makeAssets(folder)
			if err != nil {
				return fmt.Errorf("prepare the folder for envtest: %w", err)
			}
			_, err = fmt.Fprintln(command.OutOrStdout(), assets)
			return err
		},
	}
	command.Flags().StringVar(&folder, "cache-dir", "", "`FOLDER` below which to make it (default: mini-apiserver in the user's cache folder)")
	_ = command.MarkFlagDirname("cache-dir") // fails only for an unknown flag
	return command
}

// makeAssets gives each installed copy of this program a folder of its own, so that projects can pin different versions.
func makeAssets(cache string) (string, error) {
	self, err := os.Executable()
	if err == nil {
		self, err = filepath.EvalSymlinks(self)
	}
	if err == nil && cache == "" {
		cache, err = os.UserCacheDir()
		cache = filepath.Join(cache, "mini-apiserver")
	}
	if err != nil {
		return "", err
	}
	folder, err := filepath.Abs(filepath.Join(cache, fmt.Sprintf("envtest-%.6x", sha256.Sum256([]byte(self)))))
	if err == nil {
		err = os.MkdirAll(folder, 0o700)
	}
	if err != nil {
		return "", err
	}
	// Not symbolic links: "go run" deletes its program.
	apiserver := programIn(folder, apiserverName)
	if err := place(self, apiserver, os.Link); err != nil {
		return "", err
	}
	if err := place(apiserver, programIn(folder, etcdName), os.Link); err != nil {
		return "", err
	}
	if kubectl, err := exec.LookPath("kubectl"); err == nil {
		return folder, place(kubectl, programIn(folder, "kubectl"), os.Symlink)
	}
	return folder, nil
}

func programIn(folder, name string) string {
	if runtime.GOOS == "windows" {
		name += ".exe"
	}
	return filepath.Join(folder, name)
}

// place makes a program appear at a path, by a link or else a copy. The path never holds half a program,
// since other suites may be running from it.
func place(program, path string, link func(program, path string) error) error {
	wanted, err := os.Stat(program)
	if err != nil {
		return err
	}
	if present, err := os.Stat(path); err == nil && present.Size() == wanted.Size() && present.ModTime().Equal(wanted.ModTime()) {
		return nil
	}
	drafts, err := os.MkdirTemp(filepath.Dir(path), "draft-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(drafts) }()
	draft := filepath.Join(drafts, filepath.Base(path))
	if link(program, draft) != nil {
		if err := copyProgram(program, draft, wanted); err != nil {
			return err
		}
	}
	return os.Rename(draft, path)
}

func copyProgram(program, path string, info fs.FileInfo) error {
	from, err := os.Open(program)
	if err != nil {
		return err
	}
	to, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o700)
	if err != nil {
		return errors.Join(err, from.Close())
	}
	_, err = io.Copy(to, from)
	return errors.Join(err, from.Close(), to.Close(), os.Chtimes(path, info.ModTime(), info.ModTime()))
}
