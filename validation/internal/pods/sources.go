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
	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

func (c *specCheck) volumes() {
	names := seen[string]{}
	for i := range c.spec.Volumes {
		volume, path := &c.spec.Volumes[i], c.path.Child("volumes").Index(i)
		if names.again(volume.Name) {
			c.add(field.Duplicate(path.Child("name"), volume.Name))
		}
		c.exactlyOne(&volume.VolumeSource, "volume type", path, "emptyDir", "hostPath", "gitRepo")
		c.disks(volume.FC, volume.Flocker, path)
		if source := volume.ISCSI; source != nil {
			c.iscsiName(volume.Name, source.TargetPortal, source.InitiatorName, path.Child("name"))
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

// disks judges the sources that pods and PersistentVolumes have in common.
func (r *report) disks(fc *corev1.FCVolumeSource, flocker *corev1.FlockerVolumeSource, path *field.Path) {
	if fc != nil {
		switch byName, byID := len(fc.TargetWWNs) > 0, len(fc.WWIDs) > 0; {
		case !byName && !byID:
			r.required(path.Child("fc", "targetWWNs"), "must specify either targetWWNs or wwids, but not both")
		case byName && byID:
			r.invalid(path.Child("fc", "targetWWNs"), fc.TargetWWNs, "targetWWNs and wwids can not be specified simultaneously")
		case byName && fc.Lun == nil:
			r.required(path.Child("fc", "lun"), "lun is required if targetWWNs is specified")
		}
	}
	if flocker != nil {
		switch len(setFields(flocker)) {
		case 0:
			r.required(path.Child("flocker"), "one of datasetName and datasetUUID is required")
		case 2:
			r.invalid(path.Child("flocker"), field.OmitValueType{}, "datasetName and datasetUUID can not be specified simultaneously")
		}
	}
}

// iscsiName limits the name of the interface that a node makes for a custom initiator.
func (r *report) iscsiName(volume, portal string, initiator *string, path *field.Path) {
	const maxLength = 64
	if name := volume + ":" + portal; initiator != nil && len(name) > maxLength {
		r.invalid(path, name, "<volume name>:<iscsi.targetPortal> must be under 64 characters if iscsi.initiatorName is specified")
	}
}

// fileName judges where a file goes in a volume. Names that start with two dots are the kubelet's own.
func (r *report) fileName(name string, path *field.Path) {
	problems := schemas.FormatProblems("relative-path", name)
	switch {
	case name == "":
		r.required(path, "")
	case len(problems) > 0:
		r.invalid(path, name, problems...)
	case strings.HasPrefix(name, ".."):
		r.invalid(path, name, "must not start with '..'")
	}
}

func (r *report) downwardFiles(files []corev1.DownwardAPIVolumeFile, path *field.Path) {
	for _, file := range files {
		r.fileName(file.Path, path.Child("path"))
		switch {
		case file.FieldRef != nil:
			r.fieldRef(file.FieldRef, fileFields(), path.Child("fieldRef"))
			if file.ResourceFieldRef != nil {
				r.invalid(path, file.Path, "fieldRef and resourceFieldRef can not be specified simultaneously")
			}
		case file.ResourceFieldRef == nil:
			r.required(path, "one of fieldRef and resourceFieldRef is required")
		case file.ResourceFieldRef.ContainerName == "":
			r.required(path.Child("resourceFieldRef", "containerName"), "")
		default:
			r.resourceFieldRef(file.ResourceFieldRef, path.Child("resourceFieldRef"))
		}
	}
}

func (r *report) projected(volume *corev1.ProjectedVolumeSource, path *field.Path) {
	files := seen[string]{}
	for i := range volume.Sources {
		source, at := &volume.Sources[i], path.Child("sources").Index(i)
		if len(setFields(source)) > 1 {
			r.forbidden(at, "may not specify more than 1 volume type per source")
		}
		for _, file := range projectedFiles(source) {
			if files.again(file) {
				r.invalid(path, file, "conflicting duplicate paths")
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
				r.invalid(at.Child("clusterTrustBundle"), field.OmitValueType{}, "must have either a name, or a signerName and perhaps a labelSelector")
			}
			r.add(rule.Selector(bundle.LabelSelector, at.Child("clusterTrustBundle", "labelSelector"))...)
		}
		if c := source.PodCertificate; c != nil && c.CredentialBundlePath+c.KeyPath+c.CertificateChainPath == "" {
			r.required(at.Child("podCertificate"), "specify at least one of credentialBundlePath, keyPath, and certificateChainPath")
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
	r.add(metavalidation.ValidateLabels(template.Labels, metadata.Child("labels"))...)
	r.add(apivalidation.ValidateAnnotations(template.Annotations, metadata.Child("annotations"))...)
	for _, name := range setFields(&template.ObjectMeta) {
		if name != "labels" && name != "annotations" {
			r.forbidden(metadata.Child(name), "cannot be set")
		}
	}
	r.add(ClaimSpec(&template.Spec, path.Child("spec"))...)
}
