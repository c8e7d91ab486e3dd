package schemas

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/client-go/applyconfigurations"
	"k8s.io/client-go/kubernetes/scheme"
	smd "sigs.k8s.io/structured-merge-diff/v6/schema"
)

// outline lists all that matters to merging in a type, a line for each path.
func outline(types *smd.Schema, ref smd.TypeRef, path string, within []string) (lines []string) {
	if ref.NamedType != nil {
		if slices.Contains(within, *ref.NamedType) {
			return nil
		}
		within = append(within, *ref.NamedType)
	}
	atom, _ := types.Resolve(ref)
	if atom.Scalar != nil && atom.Map != nil {
		return []string{fmt.Sprint(path, " anything ", atom.Map.ElementRelationship)}
	}
	if atom.Scalar != nil {
		lines = append(lines, fmt.Sprint(path, " ", *atom.Scalar))
	}
	if list := atom.List; list != nil {
		lines = append(lines, fmt.Sprint(path, " list ", list.ElementRelationship, list.Keys))
		lines = append(lines, outline(types, list.ElementType, path+"[]", within)...)
	}
	if m := atom.Map; m != nil {
		lines = append(lines, fmt.Sprint(path, " map ", cmp.Or(m.ElementRelationship, smd.Separable)))
		lines = append(lines, outline(types, m.ElementType, path+"{}", within)...)
		for _, field := range m.Fields {
			if field.Name != "deprecatedPublicIPs" && !strings.HasSuffix(path+field.Name, "resourceClaims[]source") { // ours alone
				lines = append(lines, fmt.Sprint(path, ".", field.Name, " default ", field.Default))
				lines = append(lines, outline(types, field.Type, path+"."+field.Name, within)...)
			}
		}
	}
	return lines
}

func outlineKind(converter managedfields.TypeConverter, gvk schema.GroupVersionKind) ([]string, error) {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(gvk)
	value, err := converter.ObjectToTyped(object)
	if err != nil {
		return nil, err
	}
	return slices.Sorted(slices.Values(outline(value.Schema(), value.TypeRef(), "", nil))), nil
}

func stableKinds() (kinds []schema.GroupVersionKind) {
	stable := regexp.MustCompile(`^v\d+$`)
	for gvk, goType := range scheme.Scheme.AllKnownTypes() {
		if stable.MatchString(gvk.Version) && strings.HasPrefix(goType.PkgPath(), "k8s.io/api/") {
			kinds = append(kinds, gvk)
		}
	}
	return kinds
}

func TestEveryStableKindHasAValidatorAndAMergeType(t *testing.T) {
	for _, gvk := range stableKinds() {
		if _, err := Validator(gvk); err != nil {
			t.Error(err)
		}
		if _, err := mergeTypeOf(gvk); err != nil {
			t.Error(err)
		}
	}
}

func TestMergeTypesEqualClientGos(t *testing.T) {
	theirs, compared := applyconfigurations.NewTypeConverter(scheme.Scheme), 0
	for _, gvk := range stableKinds() {
		want, err := outlineKind(theirs, gvk)
		if err != nil {
			continue // client-go has types only for the kinds that can be applied.
		}
		got, err := outlineKind(TypeConverter(), gvk)
		if diff := gocmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v (-client-go +ours):\n%s", gvk, err, diff)
		}
		compared++
	}
	if compared < 55 {
		t.Errorf("compared only %d kinds", compared)
	}
}

func TestAServiceKeepsItsDroppedFieldThroughTheConverter(t *testing.T) {
	service := ServiceFrom(&corev1.Service{Spec: corev1.ServiceSpec{ClusterIP: "None"}})
	service.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Service"))
	service.Spec.DeprecatedPublicIPs = []string{"192.0.2.1"}

	value, err := TypeConverter().ObjectToTyped(service.DeepCopyObject())
	if err != nil {
		t.Fatal(err)
	}
	object, err := TypeConverter().TypedToObject(value)
	if err != nil {
		t.Fatal(err)
	}
	got := &Service{}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.(*unstructured.Unstructured).Object, got); err != nil {
		t.Fatal(err)
	}
	if diff := gocmp.Diff(service, got); diff != "" {
		t.Errorf("(-sent +got):\n%s", diff)
	}
}
