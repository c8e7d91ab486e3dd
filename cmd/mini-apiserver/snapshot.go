package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/mini-apiserver/mini-apiserver/storage"
	"github.com/mini-apiserver/mini-apiserver/storage/etcd"
)

func snapshotCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "snapshot",
		Short: "Back up, restore, check and shrink a server's data",
		Args:  cobra.NoArgs,
		RunE:  func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(snapshotSaveCommand(), snapshotRestoreCommand(), snapshotCheckCommand(), snapshotCompactCommand())
	return command
}

func snapshotSaveCommand() *cobra.Command {
	var connection connectionFlags
	command := &cobra.Command{
		Use:     "save FILE",
		Short:   "Save all that a running server holds",
		Long:    "Save all that a running server holds, at one revision. The file has every Secret in it, and only its owner can read it.",
		Example: "  mini-apiserver snapshot save backup.snapshot --server http://127.0.0.1:8080",
		Args:    oneArgument,
		RunE: func(command *cobra.Command, args []string) error {
			config, err := connection.config()
			if err != nil {
				return err
			}
			body, err := requestSnapshot(command.Context(), config)
			if err != nil {
				return err
			}
			defer body.Close()
			snapshot, err := storage.SaveSnapshot(args[0], body)
			if err == nil {
				fmt.Fprintf(command.OutOrStdout(), "Saved %s to %s.\n", describeContents(snapshot), args[0])
			}
			return err
		},
	}
	connection.addTo(command)
	return command
}

func requestSnapshot(ctx context.Context, config *rest.Config) (io.ReadCloser, error) {
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, server.JoinPath("snapshot").String(), nil)
	if err != nil {
		return nil, err
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	status := metav1.Status{Message: "is it a mini-apiserver?"}
	_ = json.NewDecoder(io.LimitReader(response.Body, 64<<10)).Decode(&status) // if it is not a Status, the code must do
	return nil, fmt.Errorf("%s answered %d: %q", request.URL.Redacted(), response.StatusCode, status.Message)
}

func snapshotRestoreCommand() *cobra.Command {
	var data dataFlags
	var force bool
	command := &cobra.Command{
		Use:   "restore FILE",
		Short: "Fill a data folder or etcd from a snapshot",
		Long: "Fill a data folder or etcd from a snapshot, or from the data file or folder of a stopped server. " +
			"Every object keeps its uid and gets a new resourceVersion, so clients list afresh.",
		Example: `  mini-apiserver snapshot restore backup.snapshot --data-dir ./data
  mini-apiserver snapshot restore ./data --etcd-servers http://127.0.0.1:2379`,
		Args: oneArgument,
		RunE: func(command *cobra.Command, args []string) error {
			where, inEtcd, err := data.locate()
			if err != nil {
				return err
			}
			snapshot, err := storage.ReadSnapshot(fileOrDataFile(args[0]))
			if err != nil {
				return err
			}
			if inEtcd {
				snapshot.Revision, err = etcd.Restore(command.Context(), data.etcd.Options, snapshot, force)
			} else {
				snapshot.Revision, err = storage.RestoreBolt(where, snapshot, force)
			}
			if errors.Is(err, storage.ErrExists) {
				return fmt.Errorf("%w; to replace it, stop its servers and add --force", err)
			} else if err == nil {
				fmt.Fprintf(command.OutOrStdout(), "Restored %s to %s.\n", describeContents(snapshot), where)
			}
			return err
		},
	}
	data.addDurableTo(command)
	command.Flags().BoolVar(&force, "force", false, "replace the data that is there")
	return command
}

func snapshotCheckCommand() *cobra.Command {
	var data dataFlags
	command := &cobra.Command{
		Use:   "check [FILE]",
		Short: "Check a snapshot, or the data of a stopped server",
		Example: `  mini-apiserver snapshot check backup.snapshot
  mini-apiserver snapshot check --data-dir ./data`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			path, err := data.fileOr(args)
			if err != nil {
				return err
			}
			contents, err := storage.ReadSnapshot(path)
			if err == nil {
				fmt.Fprintf(command.OutOrStdout(), "%s is whole: %s.\n", path, describeContents(contents))
			}
			return err
		},
	}
	data.addFolderTo(command)
	return command
}

func snapshotCompactCommand() *cobra.Command {
	var data dataFlags
	command := &cobra.Command{
		Use:     "compact [FILE]",
		Short:   "Shrink the data file of a stopped server",
		Example: "  mini-apiserver snapshot compact --data-dir ./data",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			path, err := data.fileOr(args)
			if err != nil {
				return err
			}
			before, err := os.Stat(path)
			if err != nil {
				return err
			}
			if err := storage.CompactBolt(path); err != nil {
				return err
			}
			after, err := os.Stat(path)
			if err == nil {
				fmt.Fprintf(command.OutOrStdout(), "%s went from %d KiB to %d KiB.\n", path, before.Size()>>10, after.Size()>>10)
			}
			return err
		},
	}
	data.addFolderTo(command)
	return command
}

// fileOr returns the file that the arguments name, if they do, or else the data file.
func (d *dataFlags) fileOr(args []string) (string, error) {
	switch {
	case len(args) == 0:
		return d.file()
	case d.dir != "":
		return "", errors.New("name a file or --data-dir, not both")
	default:
		return fileOrDataFile(args[0]), nil
	}
}

func fileOrDataFile(path string) string {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return filepath.Join(path, storage.FileName)
	}
	return path
}

func describeContents(contents storage.Snapshot) string {
	return fmt.Sprintf("%d records at revision %d", len(contents.Records), contents.Revision)
}
