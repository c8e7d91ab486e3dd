package validation_test

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/mini-apiserver/mini-apiserver/validation"
)

// The wanted errors are those of kube-apiserver 1.34 with --allow-privileged=false.
func TestDisallowPrivileged(t *testing.T) {
	const (
		list        = "[{name: c, image: i, securityContext: {privileged: true}}]"
		template    = "template: {spec: {containers: " + list + "}}"
		forbidden   = "[0].securityContext.privileged: Forbidden: disallowed by cluster policy"
		windows     = "securityContext: {windowsOptions: {hostProcess: true}}"
		hostProcess = "spec: Forbidden: hostProcess containers are disallowed by cluster policy"
	)
	for _, c := range []struct {
		object     runtime.Object
		text, want string
	}{
		{&corev1.Pod{}, "spec: {containers: " + list + "}", "spec.containers" + forbidden},
		{&corev1.Pod{}, "spec: {initContainers: " + list + "}", "spec.initContainers" + forbidden},
		{&corev1.Pod{}, "spec: {ephemeralContainers: " + list + "}", "spec.ephemeralContainers" + forbidden},
		{&corev1.Pod{}, "spec: {containers: [{name: c}], " + windows + "}", hostProcess},
		{&corev1.Pod{}, "spec: {containers: [{name: c, " + windows + "}]}", hostProcess},
		{&corev1.Pod{}, "spec: {hostPID: true, containers: [{name: c, securityContext: {privileged: false}}]}", ""},
		{&corev1.PodTemplate{}, template, "template.spec.containers" + forbidden},
		{&appsv1.Deployment{}, "spec: {" + template + "}", "spec.template.spec.containers" + forbidden},
		{&batchv1.CronJob{}, "spec: {jobTemplate: {spec: {" + template + "}}}", "spec.jobTemplate.spec.template.spec.containers" + forbidden},
	} {
		if err := yaml.Unmarshal([]byte(c.text), c.object); err != nil {
			t.Fatal(err)
		}
		anyway := validation.Validate(validation.Change{Object: c.object})
		got := ""
		for _, err := range validation.Validate(validation.Change{Object: c.object, DisallowPrivileged: true})[len(anyway):] {
			got += err.Error()
		}
		if got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.text, got, c.want)
		}
	}
}
