package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"

	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/client-go/rest"

	"github.com/mini-apiserver/mini-apiserver/cmd/mini-apiserver/internal/process"
	"github.com/mini-apiserver/mini-apiserver/cmd/mini-apiserver/internal/workload"
	"github.com/mini-apiserver/mini-apiserver/internal/cluster"
	"github.com/mini-apiserver/mini-apiserver/internal/explore"
	"github.com/mini-apiserver/mini-apiserver/internal/kubeconfig"
)

// addPrograms sets the controller and the scenario of a config. Their files go into dir.
func (f *exploreFlags) addPrograms(config *explore.Config, args []string, dir string, stderr io.Writer) error {
	script, err := process.ScriptArgs(f.scenario)
	if err != nil {
		return fmt.Errorf("read the scenario: %w", err)
	}
	if _, err := exec.LookPath(args[0]); err != nil {
		return fmt.Errorf("find the controller: %w", err)
	}
	scenario := program{dir: dir, command: process.Command{Args: script, Env: environWithoutClusters()}}
	if f.showOutput {
		scenario.command.Output = stderr
	}
	controller := scenario
	controller.command.Args = args
	config.Scenario, config.Controller = []explore.Part{{Run: scenario.run}}, controller.run
	if f.as != "" {
		f.standIn(config, controller, stderr)
	}
	return nil
}

// standIn gives the controller the identity, the environment and the webhooks of a Deployment's pod.
func (f *exploreFlags) standIn(config *explore.Config, controller program, stderr io.Writer) {
	var caBundle []byte
	config.Cluster.RBAC = true
	config.Prepare = func(ctx context.Context, admin *rest.Config) (string, error) {
		w, err := workload.Load(ctx, admin, f.as, f.container)
		if err != nil {
			return "", err
		}
		env, err := w.Env(ctx)
		if err != nil {
			return "", err
		}
		dir := controller.dir
		controller.namespace = w.Namespace
		env = append(env, "TMPDIR="+dir, "TMP="+dir, "TEMP="+dir)
		controller.command.Env = slices.Concat(controller.command.Env, env)
		caBundle, err = w.WriteCertificate(dir)
		return serviceaccount.MakeUsername(w.Namespace, w.ServiceAccount), err
	}
	config.Controller = func(ctx context.Context, session *explore.Session) error {
		admin := cluster.Serve(session.Cluster, nil)
		defer admin.Close()
		w, err := workload.Load(ctx, admin.Config(), f.as, f.container)
		if err != nil {
			return err
		}
		giveBack, err := w.TakeWebhooks(ctx, caBundle, int32(f.webhookPort))
		if err != nil {
			return err
		}
		defer giveBack()
		return controller.run(ctx, session)
	}
	var shown sync.Map
	config.OnForbidden = func(message string) {
		if text := workload.ExplainRefusal(message); text != "" {
			if _, known := shown.LoadOrStore(text, nil); !known {
				fmt.Fprintln(stderr, "mini-apiserver:", text)
			}
		}
	}
}

// program is a command that finds its cluster through KUBECONFIG.
type program struct {
	command        process.Command
	dir, namespace string
}

func (p program) run(ctx context.Context, session *explore.Session) (err error) {
	host, err := session.OpenPort()
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp(p.dir, "")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	path := filepath.Join(dir, "kubeconfig")
	entry := kubeconfig.Context{Path: path, Name: kubeconfig.DefaultName, Namespace: p.namespace}
	if err := entry.Use(&rest.Config{Host: host}); err != nil {
		return err
	}
	command := p.command
	command.Env = append(slices.Clip(command.Env), "KUBECONFIG="+path, "KUBECACHEDIR="+filepath.Join(dir, "cache"))
	command.OnStart = session.SetBusy
	return command.Run(ctx)
}
