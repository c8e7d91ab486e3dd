package explore

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"
)

func TestAPatternEndsAtASeparator(t *testing.T) {
	const plan = "step12/crash@create-pods-10"
	for pattern, want := range map[string]bool{
		plan: true, "step12": true, "*/crash": true, "step12/*@create-*": true,
		"step1": false, "crash": false, "step12/crash@create-pods-1": false, "step1./crash": false,
	} {
		if matches(pattern, plan) != want {
			t.Errorf("%q should match %s: %v", pattern, plan, want)
		}
	}
}

func TestIgnoreTakesAPlanAndAField(t *testing.T) {
	config := Config{Ignore: []string{"fresh:pods/web", "widgets/a:status.history"}}
	for _, test := range []struct {
		kind Kind
		key  string
		want bool
	}{
		{Fresh, "pods/web", true}, {Fresh, "pods/web:spec.image", true},
		{Crash, "pods/web", false}, {Fresh, "pods/web-2", false},
		{Crash, "widgets/a:status.history[0].id", true}, {Crash, "widgets/a:status.phase", false},
		{Crash, "widgets/a", false},
	} {
		if config.isIgnored(test.kind, test.key) != test.want {
			t.Errorf("%s in a %s plan should be ignored: %v", test.key, test.kind, test.want)
		}
	}
}

func TestIgnoreNeedsAServedResource(t *testing.T) {
	served := sets.New("configmaps", "statefulsets.apps")
	for pattern, want := range map[string]string{
		"configmaps/kube-public/a:data.b": "<nil>", "drift:statefulsets.apps/a": "<nil>", "statefulsets": "<nil>",
		"*/a": "<nil>", "fresh:*": "<nil>", "fresh": "<nil>", "crash:controller": "<nil>",
		"configmap/kube-public/a": "as in configmaps", "drift:ConfigMap/a": "as in configmaps",
		"statefulsets/a": "as in statefulsets.apps", "cm/a": `"cm" is not served`, "/a": `"" is not served`,
	} {
		if got := fmt.Sprint(Config{Ignore: []string{pattern}}.checkIgnored(served)); !strings.Contains(got, want) {
			t.Errorf("%s gives %s, want %s", pattern, got, want)
		}
	}
}
