package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"time"

	"k8s.io/apimachinery/pkg/util/yaml"
)

// application is five ordinary objects, of which the Deployment needs three.
const application = `apiVersion: v1
kind: ServiceAccount
metadata: {name: app-%[1]d}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: app-%[1]d}
data: {level: info}
---
apiVersion: v1
kind: Secret
metadata: {name: app-%[1]d}
stringData: {password: sesame}
---
apiVersion: v1
kind: Service
metadata: {name: app-%[1]d}
spec: {selector: {app: app-%[1]d}, ports: [{port: 80}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: app-%[1]d}
spec:
  replicas: 2
  selector: {matchLabels: {app: app-%[1]d}}
  template:
    metadata: {labels: {app: app-%[1]d}}
    spec:
      serviceAccountName: app-%[1]d
      containers:
      - name: app
        image: app:1
        ports: [{containerPort: 80}]
        resources: {requests: {cpu: 100m, memory: 64Mi}}
        envFrom: [{configMapRef: {name: app-%[1]d}}, {secretRef: {name: app-%[1]d}}]
---
`

func (b *bench) writeApplications(objects int) (path string, _ error) {
	var text []byte
	for i := range objects / 5 {
		text = fmt.Appendf(text, application, i)
	}
	path = filepath.Join(b.folder, fmt.Sprint(objects, " ordinary objects"))
	return path, os.WriteFile(path, text, 0o600)
}

// compareCheck prints how long check takes on generated manifests and on the given files, beside a dry run.
func (b *bench) compareCheck(ctx context.Context, files []string) error {
	ordinary, err := b.writeApplications(1000)
	large, errLarge := b.writeApplications(10000)
	if err := errors.Join(err, errLarge); err != nil {
		return err
	}
	lines := [][]string{{"manifests", "kube-apiserver and kubectl", "`check`", "ratio", "CPU of `check`"}}
	for _, file := range append([]string{ordinary, large}, files...) {
		var theirs, ours, cpu []float64
		for range 5 {
			command := exec.CommandContext(ctx, b.binary, "check", "--kubernetes-version", "1.34", file)
			elapsed, err := timed(command)
			if err != nil {
				return err
			}
			ours = append(ours, elapsed.Seconds())
			cpu = append(cpu, (command.ProcessState.UserTime() + command.ProcessState.SystemTime()).Seconds())
		}
		for len(theirs) < 3 && file != large { // that one is there to show our growth
			elapsed, err := b.dryRun(ctx, file)
			if err != nil {
				return err
			}
			theirs = append(theirs, elapsed.Seconds())
		}
		seconds := func(values []float64) string { return fmt.Sprintf("%.2f s", median(values)) }
		line := []string{filepath.Base(file), "", seconds(ours), "", seconds(cpu)}
		if theirs != nil {
			line[1], line[3] = seconds(theirs), times(median(theirs)/median(ours))
		}
		lines = append(lines, line)
	}
	fmt.Print(table(lines))
	return nil
}

func timed(command *exec.Cmd) (time.Duration, error) {
	began := time.Now()
	if printed, err := command.CombinedOutput(); err != nil {
		return 0, fmt.Errorf("%s: %w\n%s", command, err, printed[max(len(printed)-2000, 0):])
	}
	return time.Since(began), nil
}

// dryRun returns how long it takes to start the reference and have kubectl try a file on it.
func (b *bench) dryRun(ctx context.Context, file string) (time.Duration, error) {
	needed, rest, err := splitManifests(file)
	if err != nil {
		return 0, err
	}
	s, err := b.start(ctx, reference, "", "none")
	if err != nil {
		return 0, err
	}
	defer s.stop()
	kubectl := func(manifests []byte, args ...string) error {
		args = append(args, "-f", "-", "--kubeconfig", os.DevNull, "--cache-dir=",
			"--server", s.url, "--token", token, "--insecure-skip-tls-verify")
		command := exec.CommandContext(ctx, filepath.Join(b.assets, "kubectl"), args...)
		command.Stdin = bytes.NewReader(manifests)
		_, err := timed(command)
		return err
	}
	began := time.Now()
	if len(needed) > 0 {
		if err := kubectl(needed, "apply", "--server-side"); err != nil {
			return 0, err
		}
	}
	// Discovery shows a new CRD a moment late. Only the last attempt is counted.
	prepared := s.startTime + time.Since(began)
	for range 5 {
		began = time.Now()
		if err = kubectl(rest, "apply", "--dry-run=server"); err == nil {
			break
		}
	}
	return prepared + time.Since(began), err
}

// splitManifests sets apart the CRDs and namespaces, which must really be written for a dry run of the rest.
func splitManifests(file string) (needed, rest []byte, _ error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, nil, err
	}
	isNeeded := regexp.MustCompile(`(?m)^kind: (CustomResourceDefinition|Namespace)$`)
	documents := yaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(text)))
	for {
		document, err := documents.Read()
		switch {
		case errors.Is(err, io.EOF):
			return needed, rest, nil
		case err != nil:
			return nil, nil, err
		case isNeeded.Match(document):
			needed = fmt.Appendf(needed, "---\n%s\n", document)
		default:
			rest = fmt.Appendf(rest, "---\n%s\n", document)
		}
	}
}
