package server_test

import (
	"strings"
	"testing"

	"github.com/mini-apiserver/mini-apiserver/server"
)

func TestADataFolderCannotGoBackToAnOlderRelease(t *testing.T) {
	folder := t.TempDir()
	for _, step := range []struct{ release, gates, refusal string }{
		{"1.29", "", "not one of 1.30 to 1.37"},
		{"1.31", "", ""},
		{"", "PodLevelResources=true", "unrecognized feature gate"},
		{"1.30", "", "that of Kubernetes 1.31, and cannot go back to 1.30"},
		{"1.33", "", ""},
		{"", "PodLevelResources=true", ""},
		{"1.31", "", "that of Kubernetes 1.33, and cannot go back to 1.31"},
	} {
		s, err := server.Start(t.Context(), server.Options{DataDir: folder, KubernetesVersion: step.release, FeatureGates: step.gates})
		if err == nil {
			err = s.Close()
		}
		if (err == nil) != (step.refusal == "") || err != nil && !strings.Contains(err.Error(), step.refusal) {
			t.Fatalf("%+v: got %v", step, err)
		}
	}
}
