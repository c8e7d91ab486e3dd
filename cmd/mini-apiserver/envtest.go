package main

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/internal/sysutil"
	"github.com/mini-apiserver/mini-apiserver/server"
)

func envtestCommand() *cobra.Command {
	var folder string
	var options server.Options
	command := &cobra.Command{
		Use:   "envtest",
		Short: "Print a folder in which this program stands in for envtest's kube-apiserver and etcd",
		Long: "Print a folder in which kube-apiserver and etcd are this program, and kubectl is the one on the PATH, if any.\n" +
			"No controllers run unless " + controllersVariable + " names some.",
		Example: "  KUBEBUILDER_ASSETS=$(mini-apiserver envtest) go test ./...",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			chosen := profile.Options{
				KubernetesVersion: options.KubernetesVersion, FeatureGates: options.FeatureGates, RuntimeConfig: options.RuntimeConfig,
			}
			if _, err := profile.New(chosen); err != nil {
				return err
			}
			assets, err := makeAssets(folder, chosen)
			if err != nil {
				return fmt.Errorf("prepare the folder for envtest: %w", err)
			}
			_, err = fmt.Fprintln(command.OutOrStdout(), assets)
			return err
		},
	}
	addReleaseFlags(command, &options)
	command.Flags().StringVar(&folder, "cache-dir", "",
		"`FOLDER` below which to make it (default: mini-apiserver in the user's cache folder)")
	_ = command.MarkFlagDirname("cache-dir") // fails only for an unknown flag
	return command
}

// assetsFolder gives each installed copy of this program, and each choice of release, a folder of its own,
// so that projects can pin different ones.
func assetsFolder(cache, self string, chosen []byte) (string, error) {
	if cache == "" {
		userCache, err := os.UserCacheDir()
		if err != nil {
			return "", err
		}
		cache = filepath.Join(userCache, "mini-apiserver")
	}
	return filepath.Abs(filepath.Join(cache, fmt.Sprintf("envtest-%.6x", sha256.Sum256(append([]byte(self), chosen...)))))
}

// makeAssets fills the folder for KUBEBUILDER_ASSETS, and returns it.
func makeAssets(cache string, chosen profile.Options) (string, error) {
	self, err := os.Executable()
	if err == nil {
		self, err = filepath.EvalSymlinks(self)
	}
	if err != nil {
		return "", err
	}
	encoded, _ := json.Marshal(chosen) // it has only strings
	folder, err := assetsFolder(cache, self, encoded)
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return "", err
	}
	if err := sysutil.WritePrivateFile(filepath.Join(folder, profileFile), encoded); err != nil {
		return "", err
	}
	// Not symbolic links: "go run" deletes its program.
	apiserver := programIn(folder, apiserverName)
	if err := install(self, apiserver, os.Link); err != nil {
		return "", err
	}
	if err := install(apiserver, programIn(folder, etcdName), os.Link); err != nil {
		return "", err
	}
	if kubectl, err := exec.LookPath("kubectl"); err == nil {
		return folder, install(kubectl, programIn(folder, "kubectl"), os.Symlink)
	}
	return folder, nil
}

// profileFile, beside the stand-ins, holds the choice of release, since envtest passes them no flag of ours.
const profileFile = "profile.json"

func readProfileFile(standIn string) (chosen profile.Options, err error) {
	self, err := exec.LookPath(standIn)
	if err != nil {
		return chosen, err
	}
	encoded, err := os.ReadFile(filepath.Join(filepath.Dir(self), profileFile))
	if errors.Is(err, fs.ErrNotExist) { // a link that the user made
		return chosen, nil
	}
	if err == nil {
		err = json.Unmarshal(encoded, &chosen)
	}
	return chosen, err
}

func programIn(folder, name string) string {
	if runtime.GOOS == "windows" {
		name += ".exe"
	}
	return filepath.Join(folder, name)
}

// install links a program to a path, or else copies it. It renames a temporary file into place,
// since other suites may be running from that path.
func install(program, path string, link func(program, path string) error) error {
	wanted, err := os.Stat(program)
	if err != nil {
		return err
	}
	present, err := os.Stat(path)
	if err == nil && present.Size() == wanted.Size() && present.ModTime().Equal(wanted.ModTime()) {
		return nil
	}
	tempDir, err := os.MkdirTemp(filepath.Dir(path), "tmp-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(tempDir) }()
	temp := filepath.Join(tempDir, filepath.Base(path))
	if link(program, temp) != nil {
		if err := copyProgram(program, temp, wanted); err != nil {
			return err
		}
	}
	return os.Rename(temp, path)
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
