package services

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func TestFamiliesOfANewServiceOnAnIPv4Cluster(t *testing.T) {
	for text, want := range map[string]string{
		"":                                  "SingleStack [IPv4]",
		"ipFamilyPolicy: PreferDualStack":   "PreferDualStack [IPv4]",
		"clusterIP: None":                   "RequireDualStack [IPv4 IPv6]",
		"clusterIP: None, selector: {a: b}": "SingleStack [IPv4]",
		"ipFamilyPolicy: RequireDualStack":  "spec.ipFamilyPolicy",
		"ipFamilies: [IPv4, IPv6]":          "spec.ipFamilyPolicy",
		"ipFamilies: [IPv6]":                "spec.ipFamilies[0]",
		"clusterIPs: ['fd00::1']":           "spec.clusterIPs[0]",
	} {
		var spec corev1.ServiceSpec
		if err := yaml.UnmarshalStrict([]byte("{"+text+"}"), &spec); err != nil {
			t.Fatal(err)
		}
		errs := chooseFamilies(&spec, &corev1.ServiceSpec{}, corev1.IPv4Protocol)
		got := fmt.Sprintf("%s %s", *spec.IPFamilyPolicy, spec.IPFamilies)
		if len(errs) > 0 {
			got = errs[0].Field
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}
