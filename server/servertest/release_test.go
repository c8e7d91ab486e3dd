package servertest_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	flowcontrolv1beta3 "k8s.io/api/flowcontrol/v1beta3"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/mini-apiserver/mini-apiserver/server/servertest"
)

type warningList []string

func (w *warningList) HandleWarningHeader(_ int, _, text string) { *w = append(*w, text) }

func startRelease(t *testing.T, release string, options ...servertest.Option) (*servertest.Server, *kubernetes.Clientset, *warningList) {
	s := servertest.Start(t, append(options, servertest.WithKubernetesVersion(release))...)
	config, warnings := s.Config(), &warningList{}
	config.WarningHandler, config.ContentType = warnings, "application/vnd.kubernetes.protobuf"
	return s, kubernetes.NewForConfigOrDie(config), warnings
}

func recentPod() *corev1.Pod {
	return &corev1.Pod{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, ObjectMeta: metav1.ObjectMeta{Name: "web"},
		Spec: corev1.PodSpec{
			Resources:  &corev1.ResourceRequirements{Limits: corev1.ResourceList{"cpu": resource.MustParse("1")}},
			Containers: []corev1.Container{{Name: "web", Image: "web:1"}},
		},
	}
}

func TestAReleaseDecidesWhichFieldsAreKnown(t *testing.T) {
	_, old, warnings := startRelease(t, "1.31")
	_, recent, _ := startRelease(t, "1.34") // in the same process
	body, _ := json.Marshal(recentPod())
	post := func(client *kubernetes.Clientset, fieldValidation string) (pod corev1.Pod, err error) {
		err = client.CoreV1().RESTClient().Post().Namespace("default").Resource("pods").SetHeader("Content-Type", "application/json").
			Param("dryRun", "All").Param("fieldValidation", fieldValidation).Body(body).Do(t.Context()).Into(&pod)
		return pod, err
	}

	const unknown = `unknown field "spec.resources"`
	if _, err := post(old, "Strict"); !apierrors.IsBadRequest(err) || !strings.Contains(err.Error(), unknown) {
		t.Errorf("strict: %v", err)
	}
	if pod, err := post(old, "Warn"); err != nil || pod.Spec.Resources != nil || !slices.Equal(*warnings, []string{unknown}) {
		t.Errorf("lax: %v, %v, %q", pod.Spec.Resources, err, *warnings)
	}
	if pod, err := post(recent, "Strict"); err != nil || pod.Spec.Resources == nil {
		t.Errorf("1.34: %v, %v", pod.Spec.Resources, err)
	}

	pods := old.CoreV1().Pods("default")
	_, err := pods.Patch(t.Context(), "web", types.ApplyPatchType, body, metav1.PatchOptions{FieldManager: "me"})
	if err == nil || !strings.Contains(err.Error(), ".spec.resources: field not declared in schema") {
		t.Errorf("apply: %v", err)
	}
	pod, err := pods.Create(t.Context(), recentPod(), metav1.CreateOptions{})
	if err != nil || pod.Spec.Resources != nil || strings.Contains(string(pod.ManagedFields[0].FieldsV1.GetRawBytes()), "f:limits") {
		t.Errorf("protobuf: %v, %v", pod, err)
	}
}

func TestAClosedGateDropsAFieldUnlessTheObjectHasIt(t *testing.T) {
	withSignal := func(name string) *corev1.PodTemplate {
		return &corev1.PodTemplate{ObjectMeta: metav1.ObjectMeta{Name: name}, Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{
			OS:         &corev1.PodOS{Name: corev1.Linux},
			Containers: []corev1.Container{{Name: "web", Image: "web:1", Lifecycle: &corev1.Lifecycle{StopSignal: new(corev1.SIGINT)}}},
		}}}
	}
	open, client, _ := startRelease(t, "1.33", servertest.WithFeatureGates("ContainerStopSignals=true"))
	if _, err := client.CoreV1().PodTemplates("default").Create(t.Context(), withSignal("old"), metav1.CreateOptions{}); err != nil {
		t.Fatal(err)
	}

	_, client, _ = startRelease(t, "", servertest.WithSnapshot(open.Snapshot()))
	version, _ := client.Discovery().ServerVersion()
	made, err := client.CoreV1().PodTemplates("default").Create(t.Context(), withSignal("new"), metav1.CreateOptions{})
	if err != nil || version.Minor != "33" || made.Template.Spec.Containers[0].Lifecycle == nil {
		t.Errorf("the snapshot's release and gates were not kept: %v, %v, %v", version, made, err)
	}

	_, client, _ = startRelease(t, "1.34", servertest.WithSnapshot(open.Snapshot()), servertest.WithFeatureGates("ContainerStopSignals=false"))
	templates := client.CoreV1().PodTemplates("default")
	if made, err := templates.Create(t.Context(), withSignal("new"), metav1.CreateOptions{}); err != nil || made.Template.Spec.Containers[0].Lifecycle != nil {
		t.Errorf("a new object: %v, %v", made, err)
	}
	changed := withSignal("old")
	changed.Template.Spec.Containers[0].Image = "web:2"
	if kept, err := templates.Update(t.Context(), changed, metav1.UpdateOptions{}); err != nil || kept.Template.Spec.Containers[0].Lifecycle == nil {
		t.Errorf("an update: %v, %v", kept, err)
	}
}

func TestAReleaseDecidesWhatIsServed(t *testing.T) {
	_, client, warnings := startRelease(t, "1.30", servertest.WithControllers("all"))
	if _, err := client.ResourceV1().ResourceClaims("default").List(t.Context(), metav1.ListOptions{}); !apierrors.IsNotFound(err) {
		t.Errorf("resource claims: %v", err)
	}
	core, err := client.Discovery().ServerResourcesForGroupVersion("v1")
	if err != nil || slices.ContainsFunc(core.APIResources, func(r metav1.APIResource) bool { return r.Name == "pods/resize" }) {
		t.Errorf("discovery: %v, %v", core, err)
	}
	document, err := client.RESTClient().Get().AbsPath("/openapi/v3/api/v1").SetHeader("Accept", "application/json").DoRaw(t.Context())
	if err != nil || strings.Contains(string(document), `"hostnameOverride":`) || !strings.Contains(string(document), "core.v1.ClaimSource") {
		t.Errorf("OpenAPI has the fields of another release: %v", err)
	}

	flow := &flowcontrolv1beta3.FlowSchema{ObjectMeta: metav1.ObjectMeta{Name: "mine"}}
	flow.Spec.PriorityLevelConfiguration.Name = "low"
	if _, err := client.FlowcontrolV1beta3().FlowSchemas().Create(t.Context(), flow, metav1.CreateOptions{}); err != nil {
		t.Fatal(err)
	}
	if !slices.ContainsFunc(*warnings, func(text string) bool { return strings.Contains(text, "unavailable in v1.32+") }) {
		t.Errorf("warnings: %q", *warnings)
	}
	if stored, err := client.FlowcontrolV1().FlowSchemas().Get(t.Context(), "mine", metav1.GetOptions{}); err != nil || stored.Spec.MatchingPrecedence != 1000 {
		t.Errorf("through v1: %v, %v", stored, err)
	}
}
