package pods

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/mini-apiserver/mini-apiserver/internal/profile"
)

func parsePod(t *testing.T, text string) *corev1.Pod {
	t.Helper()
	pod := &corev1.Pod{}
	if err := yaml.UnmarshalStrict([]byte(text), pod); err != nil {
		t.Fatal(err)
	}
	return pod
}

func TestQOSClass(t *testing.T) {
	const exact = "resources: {requests: {cpu: 1, memory: 1}, limits: {cpu: 1, memory: 1}}"
	for spec, want := range map[string]corev1.PodQOSClass{
		"containers: [{}]": corev1.PodQOSBestEffort,
		"containers: [{resources: {limits: {a.io/b: 1}}}]":         corev1.PodQOSBestEffort,
		"containers: [{resources: {requests: {cpu: 1}}}]":          corev1.PodQOSBurstable,
		"containers: [{" + exact + "}]":                            corev1.PodQOSGuaranteed,
		"containers: [{" + exact + "}], initContainers: [{}]":      corev1.PodQOSBurstable,
		"containers: [{" + exact + "}], ephemeralContainers: [{}]": corev1.PodQOSGuaranteed,
		"containers: [{}], " + exact:                               corev1.PodQOSGuaranteed,
	} {
		if got := qosClass(profile.Profile{}, &parsePod(t, "spec: {"+spec+"}").Spec); got != want {
			t.Errorf("%s: got %s, want %s", spec, got, want)
		}
	}
}

func TestDefaultPullPolicy(t *testing.T) {
	for image, want := range map[string]corev1.PullPolicy{
		"app": corev1.PullAlways, "app:latest": corev1.PullAlways, "example.test:5000/app": corev1.PullAlways,
		"app:1": corev1.PullIfNotPresent, "app:latest-1": corev1.PullIfNotPresent, "Not An Image": corev1.PullIfNotPresent,
	} {
		var got corev1.PullPolicy
		defaultPullPolicy(&got, image)
		if got != want {
			t.Errorf("%s: got %s, want %s", image, got, want)
		}
	}
}

func TestStatusColumn(t *testing.T) {
	const done, serving = "{state: {terminated: {reason: Completed}}}", "{ready: true, state: {running: {}}}"
	for status, want := range map[string]string{
		"phase: Pending":                 "Pending",
		"phase: Failed, reason: Evicted": "Evicted",
		"initContainerStatuses: [{}]":    "Init:0/1",
		"initContainerStatuses: [{state: {terminated: {exitCode: 2}}}]":       "Init:ExitCode:2",
		"containerStatuses: [{state: {waiting: {reason: CrashLoopBackOff}}}]": "CrashLoopBackOff",
		"containerStatuses: [" + done + "]":                                   "Completed",
		"containerStatuses: [" + done + ", " + serving + "]":                  "NotReady",
	} {
		if got := statusCell(parsePod(t, "{spec: {initContainers: [{}]}, status: {"+status+"}}")); got != want {
			t.Errorf("%s: got %s, want %s", status, got, want)
		}
	}
}
