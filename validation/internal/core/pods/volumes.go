package pods

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/schemas"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/core/volumes"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

func (c *specChecker) volumes() {
	names := rule.Seen[string]{}
	for i := range c.spec.Volumes {
		volume, path := &c.spec.Volumes[i], c.path.Child("volumes").Index(i)
		if names.Again(volume.Name) {
			c.Add(field.Duplicate(path.Child("name"), volume.Name))
		}
		c.ExactlyOne(&volume.VolumeSource, "volume type", path, "emptyDir", "hostPath", "gitRepo")
		volumes.ValidateDisks(&c.Errors, volume.FC, volume.Flocker, path)
		if source := volume.ISCSI; source != nil {
			volumes.ValidateISCSIName(&c.Errors, volume.Name, source.TargetPortal, source.InitiatorName, path.Child("name"))
		}
		if source := volume.DownwardAPI; source != nil {
			c.downwardFiles(source.Items, path.Child("downwardAPI"))
		}
		if source := volume.Projected; source != nil {
			c.projected(source, path.Child("projected"))
		}
		if template := apiutil.Deref(volume.Ephemeral).VolumeClaimTemplate; template != nil {
			c.claimTemplate(template, path.Child("ephemeral", "volumeClaimTemplate"))
		}
	}
}

// fileName validates where a file goes in a volume. Names that start with two dots are the kubelet's own.
func (r *report) fileName(name string, path *field.Path) {
	problems := schemas.FormatProblems("relative-path", name)
	switch {
	case name == "":
		r.Required(path, "")
	case len(problems) > 0:
		r.Invalid(path, name, problems...)
	case strings.HasPrefix(name, ".."):
		r.Invalid(path, name, "must not start with '..'")
	}
}

func (r *report) downwardFiles(files []corev1.DownwardAPIVolumeFile, path *field.Path) {
	for _, file := range files {
		r.fileName(file.Path, path.Child("path"))
		switch {
		case file.FieldRef != nil:
			r.fieldRef(file.FieldRef, fileFields(), path.Child("fieldRef"))
			if file.ResourceFieldRef != nil {
				r.Invalid(path, file.Path, "fieldRef and resourceFieldRef can not be specified simultaneously")
			}
		case file.ResourceFieldRef == nil:
			r.Required(path, "one of fieldRef and resourceFieldRef is required")
		case file.ResourceFieldRef.ContainerName == "":
			r.Required(path.Child("resourceFieldRef", "containerName"), "")
		default:
			r.resourceFieldRef(file.ResourceFieldRef, path.Child("resourceFieldRef"))
		}
	}
}

func (r *report) projected(volume *corev1.ProjectedVolumeSource, path *field.Path) {
	files := rule.Seen[string]{}
	for i := range volume.Sources {
		source, at := &volume.Sources[i], path.Child("sources").Index(i)
		if len(rule.SetFields(source)) > 1 {
			r.Forbidden(at, "may not specify more than 1 volume type per source")
		}
		for _, file := range projectedFiles(source) {
			if files.Again(file) {
				r.Invalid(path, file, "conflicting duplicate paths")
			}
		}
		if source.DownwardAPI != nil {
			r.downwardFiles(source.DownwardAPI.Items, at.Child("downwardAPI"))
		}
		if source.ServiceAccountToken != nil {
			r.fileName(source.ServiceAccountToken.Path, path.Child("path"))
		}
		if bundle := source.ClusterTrustBundle; bundle != nil {
			if (bundle.Name == nil) == (bundle.SignerName == nil) || bundle.Name != nil && bundle.LabelSelector != nil {
				r.Invalid(at.Child("clusterTrustBundle"), field.OmitValueType{}, "must have either a name, or a signerName and perhaps a labelSelector")
			}
			if name := apiutil.Deref(bundle.Name); name != "" {
				own := name[strings.LastIndexByte(name, ':')+1:] // what comes before is the signer's name
				r.Invalid(at.Child("clusterTrustBundle", "name"), name, apivalidation.NameIsDNSSubdomain(own, false)...)
			}
			r.Add(rule.Selector(bundle.LabelSelector, at.Child("clusterTrustBundle", "labelSelector"))...)
		}
		if c := source.PodCertificate; c != nil && c.CredentialBundlePath+c.KeyPath+c.CertificateChainPath == "" {
			r.Required(at.Child("podCertificate"), "specify at least one of credentialBundlePath, keyPath, and certificateChainPath")
		}
	}
}

// projectedFiles returns the files that a source names, but for a token's, which Kubernetes lets others overwrite.
func projectedFiles(source *corev1.VolumeProjection) (files []string) {
	for _, item := range slices.Concat(apiutil.Deref(source.Secret).Items, apiutil.Deref(source.ConfigMap).Items) {
		files = append(files, item.Path)
	}
	for _, item := range apiutil.Deref(source.DownwardAPI).Items {
		files = append(files, item.Path)
	}
	if bundle := source.ClusterTrustBundle; bundle != nil {
		files = append(files, bundle.Path)
	}
	if c := source.PodCertificate; c != nil {
		files = append(files, c.CredentialBundlePath, c.KeyPath, c.CertificateChainPath)
	}
	return files
}

func (r *report) claimTemplate(template *corev1.PersistentVolumeClaimTemplate, path *field.Path) {
	metadata := path.Child("metadata")
	r.Add(metavalidation.ValidateLabels(template.Labels, metadata.Child("labels"))...)
	r.Add(apivalidation.ValidateAnnotations(template.Annotations, metadata.Child("annotations"))...)
	for _, name := range rule.SetFields(&template.ObjectMeta) {
		if name != "labels" && name != "annotations" {
			r.Forbidden(metadata.Child(name), "cannot be set")
		}
	}
	r.Add(volumes.ValidatePVCSpec(&template.Spec, path.Child("spec"))...)
}
