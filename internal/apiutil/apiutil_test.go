package apiutil_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/internal/yamltest"
)

func TestAConditionsTimeMovesOnlyWithItsStatus(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var status corev1.PodStatus
		for _, step := range []struct {
			status  corev1.ConditionStatus
			reason  string
			wantAge time.Duration
		}{{"False", "Starting", 0}, {"False", "Probing", time.Minute}, {"True", "", 0}} {
			time.Sleep(time.Minute)
			condition := corev1.PodCondition{Type: "Ready", Status: step.status, Reason: step.reason}
			apiutil.SetPodCondition(&status, condition)
			got := status.Conditions
			age := time.Since(got[0].LastTransitionTime.Time)
			if len(got) != 1 || got[0].Reason != step.reason || age != step.wantAge {
				t.Errorf("%+v: got %+v", step, got)
			}
		}
	})
}

func TestPinnedNode(t *testing.T) {
	term := func(operator, nodes string) string {
		return "{matchFields: [{key: metadata.name, operator: " + operator + ", values: [" + nodes + "]}]}, "
	}
	for _, test := range []struct{ terms, want string }{
		{"", ""},
		{term("In", "a"), "a"},
		{term("In", "a") + term("In", "a"), "a"},
		{term("In", "a") + term("In", "b"), ""},
		{term("In", "a") + "{}", ""},
		{term("In", "a, b"), ""},
		{term("NotIn", "a"), ""},
	} {
		spec := yamltest.Parse[corev1.PodSpec](t, "affinity: {nodeAffinity: {"+
			"requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: ["+test.terms+"]}}}")
		if got := apiutil.PinnedNode(spec); got != test.want {
			t.Errorf("%s: got %q, want %q", test.terms, got, test.want)
		}
	}
}

func TestPodSourcesAreThoseWithoutWhichItDoesNotStart(t *testing.T) {
	mounted := func(source string) string {
		return "containers: [{volumeMounts: [{name: v}]}], volumes: [{name: v, " + source + "}]"
	}
	for _, test := range []struct {
		spec string
		want []string
	}{
		{mounted("secret: {secretName: s, items: [{key: k}]}"), []string{"Secret/s [k] volumes[0].secret.secretName"}},
		{mounted("secret: {secretName: s, optional: true}"), nil},
		{"volumes: [{name: v, secret: {secretName: s}}]", nil},
		{mounted("projected: {sources: [{configMap: {name: kube-root-ca.crt}}, {configMap: {name: c}}]}"),
			[]string{"ConfigMap/c [] volumes[0].projected.sources[1].configMap.name"}},
		{`initContainers: [{envFrom: [{secretRef: {name: s}}]}],
			containers: [{}, {env: [{value: a}, {valueFrom: {configMapKeyRef: {name: c, key: k}}}]}]`, []string{
			"Secret/s [] initContainers[0].envFrom[0].secretRef.name",
			"ConfigMap/c [k] containers[1].env[1].valueFrom.configMapKeyRef.name",
		}},
	} {
		var got []string
		for _, source := range apiutil.PodSources(yamltest.Parse[corev1.PodSpec](t, test.spec)) {
			got = append(got, fmt.Sprintf("%s/%s %v %s", source.Kind, source.Name, source.Keys, source.Field))
		}
		if !slices.Equal(got, test.want) {
			t.Errorf("%s:\n got %q\nwant %q", test.spec, got, test.want)
		}
	}
}

func TestPVCClass(t *testing.T) {
	const annotated = "metadata: {annotations: {volume.beta.kubernetes.io/storage-class: old}}, "
	for _, test := range []struct {
		claim, name string
		named       bool
	}{
		{"", "", false},
		{"spec: {storageClassName: ''}", "", true},
		{"spec: {storageClassName: new}", "new", true},
		{annotated + "spec: {storageClassName: new}", "old", true},
	} {
		name, named := apiutil.PVCClass(yamltest.Parse[corev1.PersistentVolumeClaim](t, test.claim))
		if name != test.name || named != test.named {
			t.Errorf("%+v: got %q, %t", test, name, named)
		}
	}
}

func TestTheDefaultClassIsTheNewestMarkedOne(t *testing.T) {
	class := func(name string, year int, marked string) *storagev1.StorageClass {
		return yamltest.Parse[storagev1.StorageClass](t, fmt.Sprintf(
			"metadata: {name: %s, creationTimestamp: '%d-01-01T00:00:00Z', annotations: {%s: %q}}",
			name, year, apiutil.DefaultStorageClassAnnotation, marked))
	}
	for want, classes := range map[string][]*storagev1.StorageClass{
		"":      {class("a", 2000, "false")},
		"newer": {class("a", 2000, "true"), class("newer", 2001, "true"), class("unmarked", 2002, "false")},
		"a":     {class("b", 2000, "true"), class("a", 2000, "true")},
	} {
		if got := apiutil.Deref(apiutil.DefaultClass(classes, apiutil.IsDefaultStorageClass)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestParseQuantityRefusesWhatWouldTakeLong(t *testing.T) {
	for text, want := range map[string]bool{
		"1500m": true, "1Ei": true, "1e-999": true, strings.Repeat("1", 100): true,
		"1e1000": false, "1E-1000": false, strings.Repeat("1", 101): false, "lots": false,
	} {
		if _, err := apiutil.ParseQuantity(text); (err == nil) != want {
			t.Errorf("%s: got %v, want it accepted: %t", text, err, want)
		}
	}
}

func TestALocalPodLastsAsLongAsItsLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // the clock starts at midnight in 2000
		for _, test := range []struct {
			annotation, renewed string
			wantPort            int32
		}{
			{`{"port":9443}`, "23:59:50", 9443},
			{`{"port":9443}`, "23:59:49", 0},
			{`{"port":`, "23:59:59", 0},
		} {
			lease := yamltest.Parse[coordinationv1.Lease](t, fmt.Sprintf(
				"metadata: {annotations: {%s: %q}}, "+
					"spec: {leaseDurationSeconds: 10, renewTime: '1999-12-31T%s.000000Z'}",
				apiutil.LocalPodAnnotation, test.annotation, test.renewed))
			got := apiutil.LocalPodOf(lease)
			if (got != nil) != (test.wantPort != 0) || apiutil.Deref(got).Port != test.wantPort {
				t.Errorf("%+v: got %+v", test, got)
			}
		}
	})
}
