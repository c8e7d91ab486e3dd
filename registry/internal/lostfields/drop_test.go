package lostfields_test

import (
	"encoding/json"
	"reflect"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/lostfields"
)

func TestMayPruneFindsWhatPruneRemoves(t *testing.T) {
	release, err := profile.New(profile.Options{KubernetesVersion: "1.34"})
	if err != nil {
		t.Fatal(err)
	}
	lost := lostfields.For(release, reflect.TypeFor[corev1.Pod]())
	for text, want := range map[string]bool{
		`{"spec":{"containers":[{"name":"a","schedulingGroup":1}],"hostname":"schedulingGroup"}}`: false,
		`{"spec":null,"status":[1]}`:                                                   false,
		`{"spec":{"schedulingGroup":null}}`:                                            true,
		`{"spec":{"\u0073chedulingGroup":{}}}`:                                         true,
		`{"status":{"conditions":[]},"spec":{"schedulingGroup":{}}}`:                   true,
		`{"status":{"containerStatuses":[{},{"volumeMounts":[{"volumeStatus":{}}]}]}}`: true,
	} {
		var tree map[string]any
		if err := json.Unmarshal([]byte(text), &tree); err != nil {
			t.Fatal(err)
		}
		if _, pruned := lost.Prune(tree); pruned != want || lost.MayPrune([]byte(text)) != want {
			t.Errorf("%s: pruned: %t, foreseen: %t, want %t", text, pruned, lost.MayPrune([]byte(text)), want)
		}
	}
}
