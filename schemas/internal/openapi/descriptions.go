package openapi

import (
	"maps"
	"reflect"
	"sync"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	eventsv1 "k8s.io/api/events/v1"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	networkingv1 "k8s.io/api/networking/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	storagemigrationv1 "k8s.io/api/storagemigration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/mini-apiserver/mini-apiserver/schemas/internal/catalog"
)

// goTypes holds the struct types that may describe themselves, by definition name.
var goTypes = sync.OnceValue(func() map[string]reflect.Type {
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(
		admissionregistrationv1.AddToScheme, appsv1.AddToScheme, authenticationv1.AddToScheme, authorizationv1.AddToScheme,
		autoscalingv1.AddToScheme, autoscalingv2.AddToScheme, batchv1.AddToScheme, certificatesv1.AddToScheme,
		coordinationv1.AddToScheme, corev1.AddToScheme, discoveryv1.AddToScheme, eventsv1.AddToScheme,
		flowcontrolv1.AddToScheme, networkingv1.AddToScheme, nodev1.AddToScheme, policyv1.AddToScheme,
		rbacv1.AddToScheme, resourcev1.AddToScheme, schedulingv1.AddToScheme, storagev1.AddToScheme,
		storagemigrationv1.AddToScheme,
	)
	utilruntime.Must(builder.AddToScheme(scheme))
	types := map[string]reflect.Type{}
	for _, kind := range scheme.AllKnownTypes() {
		collectTypes(types, kind)
	}
	collectTypes(types, reflect.TypeFor[metav1.Patch]())
	collectTypes(types, reflect.TypeFor[metav1.PartialObjectMetadataList]())
	return types
})

func collectTypes(types map[string]reflect.Type, t reflect.Type) {
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map:
		collectTypes(types, t.Elem())
	case reflect.Struct:
		name := catalog.Name(t.PkgPath(), t.Name())
		if types[name] != nil {
			return
		}
		types[name] = t
		for field := range t.Fields() {
			if field.IsExported() {
				collectTypes(types, field.Type)
			}
		}
	default:
	}
}

// descriptionsOf returns the descriptions of a definition's fields, and its own under "".
func descriptionsOf(name string) map[string]string {
	t := goTypes()[name]
	if t == nil {
		return nil
	}
	descriptions := describe(t)
	if name == "core.v1.ServiceSpec" {
		descriptions["deprecatedPublicIPs"] = "The 2015 name for externalIPs. It is stored and has no effect."
	}
	return descriptions
}

func describe(t reflect.Type) map[string]string {
	descriptions := map[string]string{}
	for field := range t.Fields() {
		if tag := field.Tag.Get("json"); field.Anonymous && field.Type.Kind() == reflect.Struct && (tag == "" || tag[0] == ',') {
			maps.Copy(descriptions, describe(field.Type))
		}
	}
	delete(descriptions, "")
	if documented, ok := reflect.Zero(t).Interface().(interface{ SwaggerDoc() map[string]string }); ok {
		maps.Copy(descriptions, documented.SwaggerDoc())
	}
	return descriptions
}
