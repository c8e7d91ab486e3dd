package admission

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/internal/sysutil"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kinds/core/pods"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

const (
	defaultAccount    = "default"
	tokenVolumePrefix = "kube-api-access-"
	tokenMountPath    = "/var/run/secrets/kubernetes.io/serviceaccount"
	// limitSecretsAnnotation, on an account, keeps its pods to the Secrets that it lists.
	limitSecretsAnnotation = "kubernetes.io/enforce-mountable-secrets"
)

// serviceAccount gives a pod an account, with its token and pull secrets, and refuses one whose account is missing.
func serviceAccount() kind.Plugin {
	return kind.Plugin{
		Name:   "ServiceAccount",
		Mutate: onNewPod(attachAccount),
		Validate: kind.Typed(func(w *kind.Write, pod, old *corev1.Pod) error {
			if pod == nil || old != nil && w.Subresource != "ephemeralcontainers" {
				return nil
			}
			if err := checkAccountUse(w, pod); err != nil {
				return w.Forbidden(err)
			}
			return nil
		}),
	}
}

func isMirror(pod *corev1.Pod) bool {
	return metav1.HasAnnotation(pod.ObjectMeta, corev1.MirrorPodAnnotationKey)
}

// accountOf waits about a second for the default account, which a controller makes just after the namespace.
func accountOf(w *kind.Write, pod *corev1.Pod) (*corev1.ServiceAccount, error) {
	name := pod.Spec.ServiceAccountName
	for wait := time.Millisecond; ; wait *= 2 {
		if account := kind.Get[corev1.ServiceAccount](w.Cluster, "serviceaccounts", w.Namespace, name); account != nil {
			return account, nil
		}
		if name != defaultAccount || wait > time.Second {
			return nil, fmt.Errorf("error looking up service account %s/%s: %w", w.Namespace, name,
				apierrors.NewNotFound(corev1.Resource("serviceaccount"), name))
		}
		if !sysutil.Sleep(w.Context, wait) {
			return nil, w.Context.Err()
		}
	}
}

func attachAccount(w *kind.Write, pod *corev1.Pod) error {
	if isMirror(pod) {
		return nil
	}
	spec := &pod.Spec
	spec.ServiceAccountName = cmp.Or(spec.ServiceAccountName, defaultAccount)
	spec.DeprecatedServiceAccount = spec.ServiceAccountName
	account, err := accountOf(w, pod)
	if err != nil {
		return err
	}
	if *cmp.Or(spec.AutomountServiceAccountToken, account.AutomountServiceAccountToken, new(true)) {
		mountToken(spec, w.Cluster.Settings().Rand.GenerateName(storage.Key{Resource: w.Name, Namespace: w.Namespace, Name: tokenVolumePrefix}))
	}
	if len(spec.ImagePullSecrets) == 0 {
		spec.ImagePullSecrets = slices.Clone(account.ImagePullSecrets)
	}
	return nil
}

// mountToken mounts the token's volume, which gets this name unless the pod has one already.
func mountToken(spec *corev1.PodSpec, name string) {
	existing := slices.IndexFunc(spec.Volumes, func(v corev1.Volume) bool { return strings.HasPrefix(v.Name, tokenVolumePrefix) })
	if existing >= 0 {
		name = spec.Volumes[existing].Name
	}
	mounted := false
	for _, container := range pods.AllContainers(spec) {
		if !slices.ContainsFunc(container.VolumeMounts, func(m corev1.VolumeMount) bool { return m.MountPath == tokenMountPath }) {
			container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: name, ReadOnly: true, MountPath: tokenMountPath})
			mounted = true
		}
	}
	if mounted && existing < 0 {
		spec.Volumes = append(spec.Volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{Projected: tokenProjection()}})
	}
}

func tokenProjection() *corev1.ProjectedVolumeSource {
	token := &corev1.ServiceAccountTokenProjection{Path: corev1.ServiceAccountTokenKey, ExpirationSeconds: new(int64(3607))}
	authority := &corev1.ConfigMapProjection{
		LocalObjectReference: corev1.LocalObjectReference{Name: apiutil.RootCAName},
		Items:                []corev1.KeyToPath{{Key: corev1.ServiceAccountRootCAKey, Path: corev1.ServiceAccountRootCAKey}},
	}
	namespace := &corev1.DownwardAPIProjection{Items: []corev1.DownwardAPIVolumeFile{{
		Path: corev1.ServiceAccountNamespaceKey, FieldRef: &corev1.ObjectFieldSelector{APIVersion: "v1", FieldPath: "metadata.namespace"},
	}}}
	return &corev1.ProjectedVolumeSource{
		DefaultMode: new(corev1.ProjectedVolumeSourceDefaultMode),
		Sources:     []corev1.VolumeProjection{{ServiceAccountToken: token}, {ConfigMap: authority}, {DownwardAPI: namespace}},
	}
}

func checkAccountUse(w *kind.Write, pod *corev1.Pod) error {
	if isMirror(pod) {
		return checkMirror(&pod.Spec)
	}
	account, err := accountOf(w, pod)
	if err != nil {
		return err
	}
	if limited, _ := strconv.ParseBool(account.Annotations[limitSecretsAnnotation]); !limited {
		return nil
	}
	for _, name := range mountedSecrets(&pod.Spec) {
		if !slices.ContainsFunc(account.Secrets, func(listed corev1.ObjectReference) bool { return listed.Name == name }) {
			return fmt.Errorf("secret %q is not allowed because service account %s does not reference that secret", name, account.Name)
		}
	}
	for _, secret := range pod.Spec.ImagePullSecrets {
		if !slices.Contains(account.ImagePullSecrets, secret) {
			return fmt.Errorf("imagePullSecret %q is not allowed because service account %s does not reference it", secret.Name, account.Name)
		}
	}
	return nil
}

// checkMirror keeps a kubelet from reaching credentials through a pod of its own making.
func checkMirror(spec *corev1.PodSpec) error {
	if spec.ServiceAccountName != "" {
		return errors.New("a mirror pod may not reference service accounts")
	}
	usesSecrets := len(spec.ImagePullSecrets)+len(mountedSecrets(spec)) > 0
	for _, volume := range spec.Volumes {
		if volume.Projected == nil {
			continue
		}
		for _, source := range volume.Projected.Sources {
			if source.ServiceAccountToken != nil {
				return errors.New("a mirror pod may not use ServiceAccountToken volume projections")
			}
			usesSecrets = usesSecrets || source.Secret != nil
		}
	}
	if usesSecrets {
		return errors.New("a mirror pod may not reference secrets")
	}
	return nil
}

// mountedSecrets names the Secrets that a pod takes as volumes or into an environment.
func mountedSecrets(spec *corev1.PodSpec) (names []string) {
	for _, volume := range spec.Volumes {
		if volume.Secret != nil {
			names = append(names, volume.Secret.SecretName)
		}
	}
	for _, container := range pods.AllContainers(spec) {
		for _, variable := range container.Env {
			if variable.ValueFrom != nil && variable.ValueFrom.SecretKeyRef != nil {
				names = append(names, variable.ValueFrom.SecretKeyRef.Name)
			}
		}
		for _, source := range container.EnvFrom {
			if source.SecretRef != nil {
				names = append(names, source.SecretRef.Name)
			}
		}
	}
	return names
}
