// Package named keeps the clusters that run in the background. Each has a folder, with its flags, log and data.
//
// A cluster runs exactly while its server holds a lock in that folder. The system releases the lock however the server
// ends, so neither a crash nor a reboot leaves a process id to be trusted.
//
// Start reading at [Open], then [Cluster.Start].
package named

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/mini-apiserver/mini-apiserver/internal/sysutil"
)

// DefaultName is the name of the cluster that a command means if it names none.
const DefaultName = "default"

// These are all that a cluster's folder holds.
const (
	recordFile     = "cluster.json"
	dataFolder     = "data"
	logFile        = "log"
	previousLog    = "log.previous"
	kubeconfigFile = "kubeconfig" // written once the server is ready
	pidFile        = "pid"
	serverLock     = "server.lock"
	commandLock    = "command.lock"
)

// Cluster is a name and its folder. It need not exist.
type Cluster struct {
	Name string
	dir  string
}

// Record is what a cluster remembers between starts.
type Record struct {
	// Flags holds the values of each of serve's flags that was given.
	Flags map[string][]string `json:"flags"`
	// URL and Release are those of its last start.
	URL     string `json:"url"`
	Release string `json:"release"`
	// Kubeconfigs are the files that have been given its context.
	Kubeconfigs []string `json:"kubeconfigs"`
}

// State says whether a cluster's server runs.
type State string

// The states of a cluster.
const (
	Stopped  State = "stopped"
	Starting State = "starting"
	Running  State = "running"
)

func root() (string, error) {
	dir, err := sysutil.DataDir()
	return filepath.Join(dir, "clusters"), err
}

// Open returns the cluster of a name. It touches no file.
func Open(name string) (*Cluster, error) {
	if validation.IsDNS1123Label(name) != nil {
		return nil, fmt.Errorf("%q cannot name a cluster: use up to 63 lower-case letters, digits and inner hyphens", name)
	}
	dir, err := root()
	if err != nil {
		return nil, err
	}
	return &Cluster{name, filepath.Join(dir, name)}, nil
}

// List returns the clusters that exist, by name.
func List() ([]*Cluster, error) {
	dir, err := root()
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var clusters []*Cluster
	for _, entry := range entries {
		if c := (&Cluster{entry.Name(), filepath.Join(dir, entry.Name())}); !entry.Type().IsRegular() && c.Exists() {
			clusters = append(clusters, c)
		}
	}
	return clusters, nil
}

func (c *Cluster) path(file string) string { return filepath.Join(c.dir, file) }

// Context returns the name of its context in the user's kubeconfig.
func (c *Cluster) Context() string { return "mini-" + c.Name }

// DataDir returns where its data is, unless its flags name another place.
func (c *Cluster) DataDir() string { return c.path(dataFolder) }

// Log returns the path of its server's log.
func (c *Cluster) Log() string { return c.path(logFile) }

// Kubeconfig returns the file that its server must write once it is ready.
func (c *Cluster) Kubeconfig() string { return c.path(kubeconfigFile) }

// Exists reports whether it has been saved, and not deleted since.
func (c *Cluster) Exists() bool { return sysutil.Exists(c.path(recordFile)) }

// MustExist returns an error for the user if it does not.
func (c *Cluster) MustExist() error {
	if !c.Exists() {
		return fmt.Errorf("there is no cluster %q; see 'mini-apiserver list', or make it with 'mini-apiserver up %s'", c.Name, c.Name)
	}
	return nil
}

// Load returns an empty record for a cluster that does not exist.
func (c *Cluster) Load() (record Record, err error) {
	data, err := os.ReadFile(c.path(recordFile))
	if err == nil {
		err = json.Unmarshal(data, &record)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return record, fmt.Errorf("read %s: %w", c.path(recordFile), err)
	}
	return record, nil
}

// Save makes the cluster exist.
func (c *Cluster) Save(record Record) error {
	data, err := json.MarshalIndent(record, "", "  ")
	if err != nil {
		return err
	}
	return sysutil.WritePrivateFile(c.path(recordFile), append(data, '\n'))
}

// State returns whether its server runs.
func (c *Cluster) State() (State, error) {
	lock := flock.New(c.path(serverLock), flock.SetFlag(os.O_RDONLY))
	switch free, err := lock.TryRLock(); {
	case errors.Is(err, fs.ErrNotExist):
		return Stopped, nil
	case err != nil:
		return "", err
	case free:
		return Stopped, lock.Unlock()
	case sysutil.Exists(c.Kubeconfig()):
		return Running, nil
	default:
		return Starting, nil
	}
}

// Config returns an admin's configuration, or an error for the user if the cluster does not run.
func (c *Cluster) Config() (*rest.Config, error) {
	if err := c.MustExist(); err != nil {
		return nil, err
	}
	if state, err := c.State(); err != nil {
		return nil, err
	} else if state != Running {
		return nil, fmt.Errorf("the cluster %q is %s; run 'mini-apiserver up %s'", c.Name, state, c.Name)
	}
	config, err := clientcmd.BuildConfigFromFlags("", c.Kubeconfig())
	if err != nil {
		return nil, err
	}
	config.QPS = -1
	return config, nil
}

// Delete removes the files that were made for a stopped cluster, except for any that holds one of the user's paths.
func (c *Cluster) Delete(userPaths []string) error {
	// The record goes last, so that a deletion that was cut short can be repeated.
	for _, file := range []string{dataFolder, logFile, previousLog, kubeconfigFile, pidFile, serverLock, recordFile} {
		isInside := func(path string) bool {
			return strings.HasPrefix(path+string(filepath.Separator), c.path(file)+string(filepath.Separator))
		}
		if slices.ContainsFunc(userPaths, isInside) {
			continue
		}
		if err := os.RemoveAll(c.path(file)); err != nil {
			return err
		}
	}
	return nil
}
