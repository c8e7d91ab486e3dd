package pods

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

func log() kind.Subresource {
	return kind.Subresource{Name: "log", Raw: &kind.Raw{Kind: "Pod", Verbs: []string{"get"}, Serve: serveLog}}
}

// serveLog tells the story of one run of a container, as far as the pod's status knows it.
func serveLog(call kind.RawCall) (kind.RawResponse, error) {
	options, err := readLogOptions(call.Cluster.Settings().Profile, call.Query, call.Name)
	if err != nil {
		return kind.RawResponse{}, err
	}
	pod := kind.Get[corev1.Pod](call.Cluster, call.Kind.Stored(), call.Namespace, call.Name)
	if pod == nil {
		return kind.RawResponse{}, apierrors.NewNotFound(call.Kind.GroupResource(), call.Name)
	}
	if err := checkContainerChoice(pod, options.Container); err != nil {
		return kind.RawResponse{}, err
	}
	if pod.Spec.NodeName == "" {
		return kind.RawResponse{}, nil
	}
	run, err := chooseRun(pod, cmp.Or(options.Container, pod.Spec.Containers[0].Name), options.Previous)
	if err != nil {
		return kind.RawResponse{}, err
	}
	return kind.RawResponse{MediaType: "text/plain", Write: func(out io.Writer) error {
		w := logWriter{out: out, options: options, room: ptr.Deref(options.LimitBytes, 1<<62)}
		lines := run.lines(pod)
		if tail := options.TailLines; tail != nil {
			lines = lines[max(0, int64(len(lines))-*tail):]
		}
		if err := w.write(lines...); err != nil || !options.Follow || run.exit != nil || w.room == 0 {
			return err
		}
		return w.write(run.await(call, pod)...)
	}}, nil
}

// checkContainerChoice refuses a name that picks none of the pod's containers. A pod's only container needs no name.
func checkContainerChoice(pod *corev1.Pod, name string) error {
	var names []string
	for _, container := range AllContainers(&pod.Spec) {
		names = append(names, container.Name)
	}
	switch {
	case name == "" && len(pod.Spec.Containers) > 1:
		return apierrors.NewBadRequest(fmt.Sprintf("a container name must be specified for pod %s, choose one of: %s", pod.Name, names))
	case name != "" && !slices.Contains(names, name):
		return apierrors.NewBadRequest(fmt.Sprintf("container %s is not valid for pod %s", name, pod.Name))
	}
	return nil
}

func containerStatus(pod *corev1.Pod, name string) corev1.ContainerStatus {
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses, pod.Status.EphemeralContainerStatuses) {
		if status.Name == name {
			return status
		}
	}
	return corev1.ContainerStatus{}
}

// containerRun is a container from one start to its exit, which is nil while it runs.
type containerRun struct {
	status  corev1.ContainerStatus
	started metav1.Time
	exit    *corev1.ContainerStateTerminated
}

func chooseRun(pod *corev1.Pod, name string, previous bool) (containerRun, error) {
	status := containerStatus(pod, name)
	state, last := status.State, status.LastTerminationState.Terminated
	refuse := func(format string, args ...any) (containerRun, error) {
		return containerRun{}, apierrors.NewBadRequest(fmt.Sprintf(format, append([]any{name, pod.Name}, args...)...))
	}
	switch {
	case previous && last == nil:
		return refuse("previous terminated container %q in pod %q not found")
	case previous || state.Waiting != nil && last != nil:
		return containerRun{status, last.StartedAt, last}, nil
	case state.Running != nil:
		return containerRun{status, state.Running.StartedAt, nil}, nil
	case state.Terminated != nil:
		return containerRun{status, state.Terminated.StartedAt, state.Terminated}, nil
	case state.Waiting != nil:
		return refuse("container %q in pod %q is waiting to start: %s", state.Waiting.Reason)
	}
	return refuse("container %q in pod %q is not available: logs are simulated from the pod's status, and no node has reported on it")
}

type logLine struct {
	at   metav1.Time
	text string
}

func (r containerRun) lines(pod *corev1.Pod) []logLine {
	lines := []logLine{
		{r.started, "mini-apiserver runs no containers; this log is made from the pod's status"},
		{r.started, fmt.Sprintf("container %q started from image %q on node %q", r.status.Name, r.status.Image, pod.Spec.NodeName)},
	}
	if r.exit != nil {
		lines = append(lines, exitLine(r.status.Name, r.exit))
	}
	return lines
}

func exitLine(name string, exit *corev1.ContainerStateTerminated) logLine {
	return logLine{exit.FinishedAt, fmt.Sprintf("container %q exited with code %d", name, exit.ExitCode)}
}

// await returns the last line once the run is over, and none if the client goes first.
func (r containerRun) await(call kind.RawCall, pod *corev1.Pod) []logLine {
	_, changes := call.Cluster.Store().Follow(storage.Range{Resource: call.Kind.Stored(), Namespace: call.Namespace, Name: call.Name})
	defer changes.Close()
	for {
		current := kind.Get[corev1.Pod](call.Cluster, call.Kind.Stored(), call.Namespace, call.Name)
		if current == nil || current.UID != pod.UID {
			return []logLine{{metav1.Now(), "the pod is gone"}}
		}
		if status := containerStatus(current, r.status.Name); status.State.Running == nil || status.RestartCount != r.status.RestartCount {
			if exit := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated); exit != nil {
				return []logLine{exitLine(status.Name, exit)}
			}
			return nil
		}
		select {
		case <-call.Context.Done():
			return nil
		case <-changes.Ready():
			if _, err := changes.Take(); err != nil {
				return nil
			}
		}
	}
}

type logWriter struct {
	out     io.Writer
	options *corev1.PodLogOptions
	room    int64
}

func (w *logWriter) write(lines ...logLine) error {
	var text bytes.Buffer
	for _, line := range lines {
		if line.at.Before(w.options.SinceTime) || w.options.SinceSeconds != nil && time.Since(line.at.Time).Seconds() > float64(*w.options.SinceSeconds) {
			continue
		}
		if w.options.Timestamps {
			text.WriteString(line.at.UTC().Format("2006-01-02T15:04:05.000000000Z "))
		}
		text.WriteString("[simulated] " + line.text + "\n")
	}
	n, err := w.out.Write(text.Bytes()[:min(int64(text.Len()), w.room)])
	w.room -= int64(n)
	return err
}
