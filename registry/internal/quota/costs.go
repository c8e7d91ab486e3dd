package quota

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	podresources "k8s.io/component-helpers/resource"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/schemas"
)

const (
	requestsPrefix = corev1.DefaultResourceRequestsPrefix
	limitsPrefix   = "limits."
	// ofStorageClass stands between the name of a class and a resource.
	ofStorageClass = ".storageclass.storage.k8s.io/"
)

func isCompute(name string) bool {
	return slices.Contains([]corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage}, corev1.ResourceName(name))
}

func isPodResource(name corev1.ResourceName) bool {
	if limited, ok := strings.CutPrefix(string(name), limitsPrefix); ok {
		return isCompute(limited)
	}
	requested, isRequest := strings.CutPrefix(string(name), requestsPrefix)
	isExtended := strings.Contains(requested, "/") && !strings.Contains(requested, corev1.ResourceDefaultNamespacePrefix)
	return name == corev1.ResourcePods || isCompute(requested) ||
		strings.HasPrefix(requested, corev1.ResourceHugePagesPrefix) || isRequest && isExtended
}

func podCost(pod *corev1.Pod) corev1.ResourceList {
	if hasEnded(pod) {
		return nil
	}
	// While a pod is resized, it costs the larger of what it has and what it asks for.
	options := podresources.PodResourcesOptions{UseStatusResources: apiutil.IsResizing(pod)}
	cost := corev1.ResourceList{corev1.ResourcePods: count(1)}
	for name, amount := range podresources.PodRequests(pod, options) {
		cost[name], cost[requestsPrefix+name] = amount, amount
	}
	for name, amount := range podresources.PodLimits(pod, options) {
		cost[limitsPrefix+name] = amount
	}
	return cost
}

// hasEnded is also true of a pod that has outstayed its grace period, as one on a lost node does.
func hasEnded(pod *corev1.Pod) bool {
	if pod.DeletionTimestamp != nil && pod.DeletionGracePeriodSeconds != nil &&
		time.Since(pod.DeletionTimestamp.Time).Seconds() > float64(*pod.DeletionGracePeriodSeconds) {
		return true
	}
	return apiutil.IsPodTerminal(pod)
}

// Unstated returns the containers that do not say how much they use of a name that a quota limits.
// Only CPU and memory have to be stated, and not by containers whose pod has a budget of its own.
func Unstated(pod *corev1.Pod, name corev1.ResourceName) (containers []string) {
	bare, isLimit := strings.CutPrefix(string(name), limitsPrefix)
	needed := corev1.ResourceName(strings.TrimPrefix(bare, requestsPrefix))
	if needed != corev1.ResourceCPU && needed != corev1.ResourceMemory || podresources.IsPodLevelResourcesSet(pod) {
		return nil
	}
	for _, container := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
		stated := container.Resources.Requests
		if isLimit {
			stated = container.Resources.Limits
		}
		if _, ok := stated[needed]; !ok {
			containers = append(containers, container.Name)
		}
	}
	slices.Sort(containers)
	return containers
}

func isServiceResource(name corev1.ResourceName) bool {
	return name == corev1.ResourceServicesNodePorts || name == corev1.ResourceServicesLoadBalancers
}

func serviceCost(service *schemas.Service) corev1.ResourceList {
	nodePorts, balancers := 0, 0
	for _, port := range service.Spec.Ports {
		if port.NodePort != 0 {
			nodePorts++
		}
	}
	if service.Spec.Type == corev1.ServiceTypeLoadBalancer {
		balancers = 1
	}
	return corev1.ResourceList{corev1.ResourceServicesNodePorts: count(nodePorts), corev1.ResourceServicesLoadBalancers: count(balancers)}
}

func isVolumeResource(name corev1.ResourceName) bool {
	_, ofClass, _ := strings.Cut(string(name), ofStorageClass)
	return name == corev1.ResourceRequestsStorage ||
		ofClass == string(corev1.ResourceRequestsStorage) || ofClass == string(corev1.ResourcePersistentVolumeClaims)
}

func volumeCost(claim *corev1.PersistentVolumeClaim) corev1.ResourceList {
	// Asking for less after a volume has grown gives nothing back.
	size := claim.Spec.Resources.Requests.Storage().DeepCopy()
	if allocated := claim.Status.AllocatedResources.Storage(); allocated.Cmp(size) > 0 {
		size = allocated.DeepCopy()
	}
	size.RoundUp(0)
	cost := corev1.ResourceList{corev1.ResourceRequestsStorage: size}
	if class, _ := apiutil.PVCClass(claim); class != "" {
		prefix := corev1.ResourceName(class + ofStorageClass)
		cost[prefix+corev1.ResourceRequestsStorage], cost[prefix+corev1.ResourcePersistentVolumeClaims] = size, count(1)
	}
	return cost
}

func isDeviceResource(name corev1.ResourceName) bool {
	return strings.HasSuffix(string(name), corev1.ResourceClaimsPerClass)
}

// deviceCost is the most that a claim can be given of each class of device.
func deviceCost(claim *resourcev1.ResourceClaim) corev1.ResourceList {
	cost := corev1.ResourceList{}
	for _, request := range claim.Spec.Devices.Requests {
		most := corev1.ResourceList{}
		consider := func(class string, mode resourcev1.DeviceAllocationMode, devices int64) {
			if mode == resourcev1.DeviceAllocationModeAll {
				devices = resourcev1.AllocationResultsMaxSize
			}
			name := corev1.ResourceName(class + corev1.ResourceClaimsPerClass)
			if sofar := most[name]; sofar.CmpInt64(devices) < 0 {
				most[name] = count(int(devices))
			}
		}
		if exact := request.Exactly; exact != nil {
			consider(exact.DeviceClassName, exact.AllocationMode, exact.Count)
		}
		for _, choice := range request.FirstAvailable {
			consider(choice.DeviceClassName, choice.AllocationMode, choice.Count)
		}
		Add(cost, most)
	}
	return cost
}
