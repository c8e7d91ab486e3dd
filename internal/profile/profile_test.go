package profile

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

func mustNew(t *testing.T, options Options) Profile {
	t.Helper()
	p, err := New(options)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestReleaseSpellings(t *testing.T) {
	for text, want := range map[string]string{
		"": "v1.37.2", "1.31": "v1.31.4", "v1.31.9": "v1.31.9", "1.31.x": "v1.31.4", "v1.30": "v1.30.3",
		"v1.33.5-gke.1080000": "v1.33.5",
	} {
		if got := mustNew(t, Options{KubernetesVersion: text}).Release(); got != want {
			t.Errorf("%q gives %s, want %s", text, got, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	for _, test := range []struct{ release, gates, runtimeConfig, want string }{
		{"1.29", "", "", "not one of 1.30 to 1.37"},
		{"1.38", "", "", "not one of 1.30 to 1.37"},
		{"1.3", "", "", "not one of"},
		{"1.31,1.34", "", "", "not one of"},
		{"", "Nonsense=true", "", "unrecognized feature gate: Nonsense"},
		{"1.30", "ImageVolume=true", "", "unrecognized feature gate: ImageVolume"},
		{"1.34", "AppArmor=true", "", "unrecognized feature gate: AppArmor"},
		{"1.33", "SidecarContainers=false", "", "cannot set feature gate SidecarContainers to false, feature is locked to true"},
		{"1.34", "CBORServingAndStorage=true", "", "cannot honour the feature gate CBORServingAndStorage=true"},
		{"1.34", "AllAlpha=true", "", "cannot honour the feature gate CBORServingAndStorage=true"},
		{"1.30", "DynamicResourceAllocation=true", "", "cannot honour"},
		{"", "WatchList", "", "missing bool value for WatchList"},
		{"", "WatchList=maybe", "", "invalid value of WatchList=maybe"},
		{"", "wardle:Ban=true", "", "component not registered: wardle"},
		{"", "", "api/all=true", "cannot honour api/all=true"},
		{"1.33", "", "resource.k8s.io/v1beta1", "cannot honour resource.k8s.io/v1beta1=true"},
		{"1.33", "", "admissionregistration.k8s.io/v1beta1=true", "cannot honour"},
		{"", "", "batch/v1=never", "invalid value"},
	} {
		_, err := New(Options{KubernetesVersion: test.release, FeatureGates: test.gates, RuntimeConfig: test.runtimeConfig})
		if err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%+v: got %v", test, err)
		}
	}
}

func TestEnabled(t *testing.T) {
	for _, test := range []struct {
		release, gates, gate string
		want                 bool
	}{
		{"1.31", "", "PodLevelResources", false},
		{"1.33", "", "PodLevelResources", false},
		{"1.34", "", "PodLevelResources", true},
		{"1.33", " kube:PodLevelResources = true, QOSReserved=true,", "PodLevelResources", true},
		{"1.34", "PodLevelResources=true,PodLevelResources=false", "PodLevelResources", false},
		{"1.34", "AllAlpha=false,EnvFiles=true", "EnvFiles", true},
		{"1.33", "SidecarContainers=true", "SidecarContainers", true},
		{"1.37", "", "AppArmorFields", true},
		{"1.37", "", "DRAControlPlaneController", false},
	} {
		if got := mustNew(t, Options{KubernetesVersion: test.release, FeatureGates: test.gates}).Enabled(test.gate); got != test.want {
			t.Errorf("%+v: got %t", test, got)
		}
	}
}

func TestResume(t *testing.T) {
	const release, stored = "v1.33.1", "ContainerStopSignals=true,RelaxedDNSSearchValidation=false"
	for _, test := range []struct {
		options Options
		want    string
	}{
		{Options{KubernetesVersion: "1.34"}, "Kubernetes 1.34 with ContainerStopSignals=true"},
		{Options{FeatureGates: "PodLevelResources=true"}, "Kubernetes 1.33 with PodLevelResources=true"},
		{Options{FeatureGates: "ContainerStopSignals=false"}, "Kubernetes 1.33"},
		{Options{KubernetesVersion: "1.32"}, "the data is that of Kubernetes 1.33, and cannot go back to 1.32: " +
			"name 1.33 or a later release, or start with new data"},
	} {
		p, err := Resume(test.options, release, stored)
		got := p.Key().String()
		if err != nil {
			got = err.Error()
		}
		if got != test.want {
			t.Errorf("%+v: got %q", test, got)
		}
	}
	if p, err := Resume(Options{}, release, "EnvFiles=true,QOSReserved=true"); err != nil || p.Release() != release ||
		p.FeatureGates() != "QOSReserved=true" {
		t.Errorf("without options: %s, %q, %v", p.Release(), p.FeatureGates(), err)
	}
}

func TestAnUpgradeKeepsTheNamedGatesThatItCan(t *testing.T) {
	for named, want := range map[string]string{
		"PodLevelResources=false":               "PodLevelResources=false",
		"kube:QOSReserved=1, AllAlpha=false":    "AllAlpha=false,QOSReserved=true",
		"SidecarContainers=true":                "SidecarContainers=true",
		"SidecarContainers=false,AppArmor=true": "",
	} {
		before := mustNew(t, Options{KubernetesVersion: "1.32", FeatureGates: named})
		p, err := Resume(Options{KubernetesVersion: "1.34"}, before.Release(), before.NamedGates())
		if err != nil || p.NamedGates() != want {
			t.Errorf("%s: got %q, %v", named, p.NamedGates(), err)
		}
	}
}

func TestServes(t *testing.T) {
	const mutating = "admissionregistration.k8s.io/v1beta1 mutatingadmissionpolicies "
	for _, test := range []struct {
		options  Options
		resource string
		want     bool
	}{
		{Options{KubernetesVersion: "1.32"}, "v1 pods resize", false},
		{Options{KubernetesVersion: "1.32"}, "v1 pods status", true},
		{Options{KubernetesVersion: "1.33"}, "v1 pods resize", true},
		{Options{KubernetesVersion: "1.33", FeatureGates: "InPlacePodVerticalScaling=false"}, "v1 pods resize", false},
		{Options{KubernetesVersion: "1.33"}, "resource.k8s.io/v1 resourceclaims status", false},
		{Options{KubernetesVersion: "1.31"}, "flowcontrol.apiserver.k8s.io/v1beta3 flowschemas ", true},
		{Options{}, "flowcontrol.apiserver.k8s.io/v1beta3 flowschemas ", false},
		{Options{RuntimeConfig: "batch/v1=false,batch/v1/jobs=true"}, "batch/v1 cronjobs ", false},
		{Options{RuntimeConfig: "batch/v1=false,batch/v1/jobs=true"}, "batch/v1 jobs status", true},
		{Options{RuntimeConfig: "api/all=false,api/v1"}, "v1 pods ", true},
		{Options{RuntimeConfig: "api/beta=false,api/alpha=false"}, "apps/v1 deployments ", true},
		{Options{}, mutating, false},
		{Options{RuntimeConfig: "admissionregistration.k8s.io/v1beta1=true"}, mutating, true},
	} {
		parts := strings.Split(test.resource, " ")
		groupVersion, _ := schema.ParseGroupVersion(parts[0])
		if got := mustNew(t, test.options).Serves(groupVersion.WithResource(parts[1]), parts[2]); got != test.want {
			t.Errorf("%+v: got %t", test, got)
		}
	}
}

// A gate that the table accepts must do something, and one that does something must not be called inert.
func TestEffectsMatchTheSource(t *testing.T) {
	asked := map[string]bool{}
	for _, table := range []string{fieldsTable, resourcesTable} {
		for row := range rows(table) {
			for _, name := range parseSpan(row[1:]).gates {
				asked[name] = true
			}
		}
	}
	question := regexp.MustCompile(`"([A-Z]\w+)"`)
	call := regexp.MustCompile(`\bEnabled\("(\w+)"\)`)
	mentioned := map[string]bool{}
	err := filepath.WalkDir("../..", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		source, err := os.ReadFile(path)
		for _, match := range call.FindAllSubmatch(source, -1) {
			asked[string(match[1])] = true
		}
		for _, match := range question.FindAllSubmatch(source, -1) {
			mentioned[string(match[1])] = true
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	for name := range asked {
		if effect := gates()[name].effect; effect == "" || effect == "inert" {
			t.Errorf("%s is asked for, but its effect in gates.txt is %q", name, effect)
		}
	}
	for name, g := range gates() {
		if (g.effect == "honoured" || g.effect == "ungated") && !asked[name] && !mentioned[name] {
			t.Errorf("%s is %s, but nothing asks for it", name, g.effect)
		}
	}
}
