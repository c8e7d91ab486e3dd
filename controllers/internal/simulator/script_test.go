package simulator

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func FuzzScript(f *testing.F) {
	for _, seed := range [][2]string{
		{"run-for", "90s"}, {"cpu", "250m"}, {"cpu", "1e-999999999"}, {"memory", "1Ei"}, {"exit-code", "3"}, {"ready", "false"}, {"container", "c"},
	} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, name, text string) {
		pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "c"}}}}
		pod.Annotations = map[string]string{prefix + name: text}
		s, err := scriptOf(pod)
		if err != nil && !strings.Contains(err.Error(), prefix+name) {
			t.Errorf("the error does not name the annotation: %v", err)
		}
		if min(s.startDelay, s.readyDelay, s.runFor, s.stopDelay) < 0 || s.runFor > forever || max(s.nanoCores, s.bytes) > 1<<51 {
			t.Errorf("it is read as %+v", s)
		}
	})
}
