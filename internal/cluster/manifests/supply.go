package manifests

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/google/uuid"
	"go.uber.org/zap"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

type object interface {
	metav1.Object
	runtime.Object
}

// supplier makes the objects that dumped ones name, and that neither the load nor the store has.
type supplier struct {
	*loader
	known     sets.Set[identity]
	documents []*Document
}

// supply passes over a document that it cannot decode: its own write says what is wrong with it.
func (l *loader) supply(ctx context.Context, documents []*Document) ([]*Document, error) {
	s := &supplier{loader: l, known: sets.New[identity]()}
	for _, d := range documents {
		s.known.Insert(d.identity())
	}
	podsOn, namedBy := map[string][]*corev1.Pod{}, map[string]*Document{}
	owners := map[identity]types.UID{}
	for _, d := range documents {
		for _, owner := range d.Metadata.OwnerReferences {
			owners[identity{owner.Kind, d.namespace(), owner.Name}] = owner.UID
		}
	}
	if err := s.supplyAccounts(ctx, documents); err != nil {
		return nil, err
	}
	for _, d := range documents {
		var err error
		switch {
		case !d.IsDump():
		case d.is("v1", "Pod") && l.runs("simulated-nodes"):
			if pod := decode[corev1.Pod](d); pod != nil {
				err = s.add(ctx, d, schedulingv1.SchemeGroupVersion.WithKind("PriorityClass"), priorityClassOf(pod))
				podsOn[pod.Spec.NodeName] = append(podsOn[pod.Spec.NodeName], pod)
				namedBy[pod.Spec.NodeName] = d
			}
		case d.is("v1", "PersistentVolumeClaim") && l.runs("persistentvolume-binder"):
			if pvc := decode[corev1.PersistentVolumeClaim](d); pvc != nil && pvc.Status.Phase == corev1.ClaimBound {
				err = s.add(ctx, d, corev1.SchemeGroupVersion.WithKind("PersistentVolume"), volumeOf(pvc, d.namespace()))
			}
		case d.is("apps/v1", "Deployment") && l.runs("deployment"):
			if deployment := decode[appsv1.Deployment](d); deployment != nil {
				deployment.Namespace = d.namespace()
				err = s.add(ctx, d, appsv1.SchemeGroupVersion.WithKind("ReplicaSet"), replicaSetOf(deployment, owners))
			}
		}
		if err != nil {
			return nil, d.blame(err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(podsOn)) {
		if err := s.add(ctx, namedBy[name], corev1.SchemeGroupVersion.WithKind("Node"), nodeOf(name, podsOn[name])); err != nil {
			return nil, namedBy[name].blame(err)
		}
	}

	counts := map[string]int{}
	for _, d := range s.documents {
		counts[d.Kind]++
	}
	if len(counts) > 0 {
		l.warnings.Info("supplied what the dump names and lacks", zap.Any("objects", counts))
	}
	return s.documents, nil
}

func decode[T any](d *Document) *T {
	decoded := new(T)
	if json.Unmarshal(d.Data, decoded) != nil {
		return nil
	}
	return decoded
}

// add loads an object as if it had been dumped beside the document that names it. One without a name is not needed.
func (s *supplier) add(ctx context.Context, cause *Document, kind schema.GroupVersionKind, o object) error {
	o.GetObjectKind().SetGroupVersionKind(kind)
	d := &Document{source: cause.source, item: cause.item}
	d.SetGroupVersionKind(kind)
	d.Metadata.Namespace, d.Metadata.Name = o.GetNamespace(), o.GetName()
	if o.GetName() == "" || s.known.Has(d.identity()) {
		return nil
	}
	s.known.Insert(d.identity())
	stored, err := s.stored(ctx, d.APIVersion, d.Kind, o.GetNamespace(), o.GetName())
	if err != nil || stored.Exists() {
		return err
	}
	// The uid follows from the load, so that a seeded run can be repeated.
	derived := uuid.NewSHA1(uuid.Nil, []byte(string(cause.Metadata.UID)+d.Kind))
	d.Metadata.UID = cmp.Or(o.GetUID(), types.UID(derived.String()))
	o.SetUID(d.Metadata.UID)
	s.uids[d.Metadata.UID] = d.Metadata.UID
	d.Data, err = json.Marshal(o)
	s.documents = append(s.documents, d)
	return err
}

// supplyAccounts adds the ServiceAccounts without which a token Secret would be deleted, or a pod not be replaced.
// The Secrets come first, as they know the uid.
func (s *supplier) supplyAccounts(ctx context.Context, documents []*Document) error {
	add := func(d *Document, name, uid string) error {
		meta := metav1.ObjectMeta{Namespace: d.namespace(), Name: name, UID: types.UID(uid)}
		kind := corev1.SchemeGroupVersion.WithKind("ServiceAccount")
		return d.blame(s.add(ctx, d, kind, &corev1.ServiceAccount{ObjectMeta: meta}))
	}
	var errs []error
	for _, d := range documents {
		if d.is("v1", "Secret") && d.IsDump() && s.runs("serviceaccount-token") {
			annotations := d.get("metadata.annotations").Map()
			errs = append(errs, add(d, annotations[corev1.ServiceAccountNameKey].Str, annotations[corev1.ServiceAccountUIDKey].Str))
		}
	}
	hasAccounts := dumpedKinds(documents).Has("ServiceAccount")
	for _, d := range documents {
		spec, isRunning := soundSpec(d)
		if (isRunning || !hasAccounts) && spec.ServiceAccountName != "default" && s.runs("simulated-nodes") {
			errs = append(errs, add(d, spec.ServiceAccountName, ""))
		}
	}
	return summarize(errs)
}

// priorityClassOf returns the class that admission looks up when a controller makes another such pod.
func priorityClassOf(pod *corev1.Pod) *schedulingv1.PriorityClass {
	class := &schedulingv1.PriorityClass{Value: apiutil.Deref(pod.Spec.Priority), PreemptionPolicy: pod.Spec.PreemptionPolicy}
	if !strings.HasPrefix(pod.Spec.PriorityClassName, "system-") {
		class.Name = pod.Spec.PriorityClassName
	}
	return class
}

// nodeOf returns a simulated Node that has room for the pods, and the labels that they ask for.
func nodeOf(name string, pods []*corev1.Pod) *corev1.Node {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{}}}
	needed := corev1.ResourceList{}
	for _, pod := range slices.DeleteFunc(pods, apiutil.IsPodTerminal) {
		if terms := apiutil.RequiredNodeTerms(&pod.Spec); len(terms) > 0 {
			for _, e := range terms[0].MatchExpressions {
				value, has := node.Labels[e.Key]
				if e.Operator == corev1.NodeSelectorOpIn && len(e.Values) > 0 && !has {
					node.Labels[e.Key] = e.Values[0]
				} else if e.Operator == corev1.NodeSelectorOpExists {
					node.Labels[e.Key] = value
				}
			}
		}
		maps.Copy(node.Labels, pod.Spec.NodeSelector)
		if ip := pod.Status.HostIP; ip != "" {
			node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: ip}}
		}
		requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
		requests[corev1.ResourcePods] = resource.MustParse("1")
		for name, amount := range requests {
			sum := needed[name]
			sum.Add(amount)
			needed[name] = sum
		}
	}
	node.Labels[apiutil.SimulatedLabel] = "true"
	node.Status.Capacity = apiutil.SimulatedCapacity()
	for name, amount := range needed {
		if amount.Cmp(node.Status.Capacity[name]) > 0 {
			node.Status.Capacity[name] = amount
		}
	}
	return node
}

// volumeOf returns a volume for a bound PersistentVolumeClaim, which without one would turn Lost.
func volumeOf(pvc *corev1.PersistentVolumeClaim, namespace string) *corev1.PersistentVolume {
	class, _ := apiutil.PVCClass(pvc)
	size := pvc.Spec.Resources.Requests.Storage()
	if bound := pvc.Status.Capacity.Storage(); bound.Cmp(*size) > 0 {
		size = bound
	}
	return &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: pvc.Spec.VolumeName},
		Spec: corev1.PersistentVolumeSpec{
			PersistentVolumeSource: corev1.PersistentVolumeSource{
				CSI: &corev1.CSIPersistentVolumeSource{Driver: apiutil.SimulatedProvisioner, VolumeHandle: pvc.Spec.VolumeName},
			},
			Capacity:    corev1.ResourceList{corev1.ResourceStorage: *size},
			AccessModes: pvc.Spec.AccessModes, VolumeMode: pvc.Spec.VolumeMode, StorageClassName: class,
			ClaimRef: &corev1.ObjectReference{
				APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: namespace, Name: pvc.Name, UID: pvc.UID,
			},
		},
		Status: corev1.PersistentVolumeStatus{Phase: corev1.VolumeBound},
	}
}

// replicaSetOf returns a Deployment's newest ReplicaSet, if pods name it as their owner. Without it the Deployment
// would make a second set of pods. Only a condition's message has its name.
func replicaSetOf(deployment *appsv1.Deployment, owners map[identity]types.UID) *appsv1.ReplicaSet {
	progressing := apiutil.Find(deployment.Status.Conditions, func(c appsv1.DeploymentCondition) bool {
		return c.Type == appsv1.DeploymentProgressing
	})
	_, quoted, _ := strings.Cut(apiutil.Deref(progressing).Message, `"`)
	name, _, _ := strings.Cut(quoted, `"`)
	uid := owners[identity{"ReplicaSet", deployment.Namespace, name}]
	selector, template := deployment.Spec.Selector, deployment.Spec.Template
	if uid == "" || selector == nil {
		return &appsv1.ReplicaSet{}
	}
	hash := map[string]string{appsv1.DefaultDeploymentUniqueLabelKey: name[strings.LastIndex(name, "-")+1:]}
	template.Labels, selector.MatchLabels = labels.Merge(template.Labels, hash), labels.Merge(selector.MatchLabels, hash)
	owner := metav1.NewControllerRef(deployment, appsv1.SchemeGroupVersion.WithKind("Deployment"))
	return &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: deployment.Namespace, Name: name, UID: uid, Labels: template.Labels,
			OwnerReferences: []metav1.OwnerReference{*owner},
		},
		Spec: appsv1.ReplicaSetSpec{Replicas: &deployment.Status.UpdatedReplicas, Selector: selector, Template: template},
	}
}
