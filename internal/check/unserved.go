package check

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
)

// removedIn returns the release that stopped serving a built-in API version, or "".
func removedIn(gvk schema.GroupVersionKind) string {
	// Where only some kinds left a version, they follow it.
	for _, removal := range []struct{ release, version, kinds string }{
		{"1.22", "extensions/v1beta1", "Ingress"},
		{"1.16", "extensions/v1beta1", ""},
		{"1.16", "apps/v1beta1", ""},
		{"1.16", "apps/v1beta2", ""},
		{"1.22", "admissionregistration.k8s.io/v1beta1", "MutatingWebhookConfiguration ValidatingWebhookConfiguration"},
		{"1.22", "apiextensions.k8s.io/v1beta1", ""},
		{"1.22", "apiregistration.k8s.io/v1beta1", ""},
		{"1.22", "certificates.k8s.io/v1beta1", "CertificateSigningRequest"},
		{"1.22", "coordination.k8s.io/v1beta1", "Lease"},
		{"1.22", "networking.k8s.io/v1beta1", "Ingress IngressClass"},
		{"1.22", "rbac.authorization.k8s.io/v1beta1", ""},
		{"1.22", "scheduling.k8s.io/v1beta1", "PriorityClass"},
		{"1.22", "storage.k8s.io/v1beta1", "StorageClass CSIDriver CSINode VolumeAttachment"},
		{"1.25", "autoscaling/v2beta1", ""},
		{"1.25", "batch/v1beta1", ""},
		{"1.25", "discovery.k8s.io/v1beta1", ""},
		{"1.25", "events.k8s.io/v1beta1", ""},
		{"1.25", "node.k8s.io/v1beta1", ""},
		{"1.25", "policy/v1beta1", ""},
		{"1.26", "autoscaling/v2beta2", ""},
		{"1.26", "flowcontrol.apiserver.k8s.io/v1beta1", ""},
		{"1.27", "storage.k8s.io/v1beta1", "CSIStorageCapacity"},
		{"1.29", "flowcontrol.apiserver.k8s.io/v1beta2", ""},
		{"1.32", "flowcontrol.apiserver.k8s.io/v1beta3", ""},
	} {
		hasKind := removal.kinds == "" || slices.Contains(strings.Fields(removal.kinds), gvk.Kind)
		if removal.version == gvk.GroupVersion().String() && hasKind {
			return removal.release
		}
	}
	return ""
}

// explainUnserved says why no resource takes an entry, and what to use in its place.
func (r *rehearsal) explainUnserved(e *entry) {
	gvk := e.GroupVersionKind()
	e.namespace = e.Metadata.Namespace // nothing tells whether the kind has one
	var others []schema.GroupVersion
	for served := range maps.Keys(r.resources) {
		movedFrom := gvk.Group == "extensions" || gvk.Group == "" // the latter is a forgotten group
		if served.Kind == gvk.Kind && (served.Group == gvk.Group || movedFrom && r.resources[served].Schema == nil) {
			others = append(others, served.GroupVersion())
		}
	}
	slices.SortFunc(others, func(a, b schema.GroupVersion) int {
		return version.CompareKubeAwareVersionStrings(b.Version, a.Version)
	})

	switch removed := removedIn(gvk); {
	case r.isAggregated(gvk):
	case e.with && removed != "" && (stageOf(e, nil) == workloadStage || r.hasSuccessor(e)): // no other finding depends on it
		r.warn(e, "apiVersion", fmt.Sprintf("left out, as %s was removed in Kubernetes %s", e.APIVersion, removed))
	case gvk.Kind == "PodSecurityPolicy" && removed != "":
		r.refuse(e, "apiVersion", "PodSecurityPolicy was removed in Kubernetes 1.25; label the namespace for Pod Security admission")
	case len(others) > 0 && removed != "":
		r.refuse(e, "apiVersion", fmt.Sprintf("%s was removed in Kubernetes %s; use %s", e.APIVersion, removed, others[0]))
	case len(others) > 0:
		r.refuse(e, "apiVersion", fmt.Sprintf("%s is not served in %s; use %s", e.Kind, e.APIVersion, others[0]))
	case r.isBuiltInGroup(gvk.Group):
		r.refuse(e, "kind", fmt.Sprintf("this release does not serve the kind %s in %s", e.Kind, e.APIVersion))
	case !r.hasRefusedCRD(gvk.GroupKind()):
		r.refuse(e, "kind", fmt.Sprintf("no CRD defines the kind %s in %s; if the cluster has one, give it with --with", e.Kind, e.APIVersion))
	}
}

// hasSuccessor reports an entry of which the checked files have another version.
func (r *rehearsal) hasSuccessor(e *entry) bool {
	return slices.ContainsFunc(r.byKind[e.key().GroupKind], func(next *entry) bool { return !next.with && next.Metadata.Name == e.Metadata.Name })
}

func (r *rehearsal) isBuiltInGroup(group string) bool {
	// The controllers' view has the resources of all releases.
	for _, resource := range r.cluster.Registry.ForControllers(nil).Resources() {
		if resource.GroupVersion.Group == group && resource.Schema == nil {
			return true
		}
	}
	return !strings.Contains(group, ".")
}

// hasRefusedCRD reports a kind whose CRD is given but was refused, which is a problem reported already.
func (r *rehearsal) hasRefusedCRD(kind schema.GroupKind) bool {
	return slices.ContainsFunc(r.ofKind("apiextensions.k8s.io", "CustomResourceDefinition"), func(crd *entry) bool {
		return crd.stored == nil && !crd.IsDump() && strings.HasSuffix(crd.Metadata.Name, "."+kind.Group) &&
			gjson.GetBytes(crd.Data, "spec.names.kind").Str == kind.Kind
	})
}

// isAggregated reports a kind that another server would take, by way of an APIService.
func (r *rehearsal) isAggregated(gvk schema.GroupVersionKind) bool {
	return slices.ContainsFunc(r.ofKind("apiregistration.k8s.io", "APIService"), func(service *entry) bool {
		return service.Metadata.Name == gvk.Version+"."+gvk.Group && gjson.GetBytes(service.Data, "spec.service").IsObject()
	})
}

// notChecked says what was left out because no other server is called.
func (r *rehearsal) notChecked() (notes []string) {
	var webhooks, conversions, aggregated []string
	for _, e := range r.entries {
		_, served := r.resources[e.GroupVersionKind()]
		switch {
		case e.is(policyGroup, "MutatingWebhookConfiguration") || e.is(policyGroup, "ValidatingWebhookConfiguration"):
			webhooks = append(webhooks, e.Metadata.Name)
		case callsConversionWebhook(e):
			conversions = append(conversions, e.Metadata.Name)
		case !served && r.isAggregated(e.GroupVersionKind()):
			aggregated = append(aggregated, e.APIVersion)
		}
	}
	note := func(format string, names []string) {
		if slices.Sort(names); len(names) > 0 {
			notes = append(notes, fmt.Sprintf(format, strings.Join(slices.Compact(names), ", ")))
		}
	}
	note("what the admission webhooks of %s would change or refuse", webhooks)
	note("the conversion webhooks of %s", conversions)
	note("the objects of the aggregated APIs %s", aggregated)
	return notes
}
