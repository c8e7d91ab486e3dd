package scheduler

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/volumes"
)

// decision is a node for a pod, or else why there is none.
type decision struct {
	pod  *corev1.Pod
	node string
	// info is set along with node.
	info *podInfo
	// awaitsVolumes keeps the pod's place, and binds it in a later round, once its PersistentVolumeClaims are bound.
	awaitsVolumes  bool
	volumeBindings []volumeBinding
	devices        podDevices

	// message is for the PodScheduled condition and its Event. hint goes in an Event of its own.
	message, hint string
	nominatedNode string
	victims       []*corev1.Pod
}

// decide tries first the node on which room was kept for the pod, if any.
func (s *scheduler) decide(pod *corev1.Pod, previous string) *decision {
	d := &decision{pod: pod}
	devices, missing := s.devicesOf(pod)
	if missing != "" {
		d.hint = missing + ". " + nothingAllocates // kube-scheduler sets no condition on such a pod
		return d
	}
	if len(s.cache.ring) == 0 {
		d.message = "no nodes available to schedule pods"
		return d
	}
	storage, reason := s.storage.forPod(pod, s.cache)
	if reason != "" {
		d.message = s.cache.noNodeMessage(reason) + " preemption: " +
			s.cache.noNodeMessage(reasonCounts{notHelpful: len(s.cache.ring)})
		return d
	}

	c := s.cache.newCycle(pod, storage, devices)
	c.namesTaints = !s.settings.Registry.Profile().Enabled("SchedulerOmitsTaintNames")
	var feasible []*nodeInfo
	if n := s.cache.existing(previous); n != nil && c.filter(n) == nil {
		feasible = []*nodeInfo{n}
	} else {
		feasible = c.feasibleNodes()
	}
	if len(feasible) == 0 && s.settings.AnyPodFits {
		feasible = c.candidates()
	}
	if len(feasible) == 0 {
		s.postFilter(c, d)
		return d
	}
	n := c.best(feasible)
	d.node, d.info = n.name, c.podInfo
	d.devices = devices
	d.awaitsVolumes = len(storage.unbound) > 0
	d.volumeBindings = storage.assume(n.node)
	return d
}

// postFilter tries preemption for a pod that fits nowhere, and words the outcome as kube-scheduler does.
func (s *scheduler) postFilter(c *cycle, d *decision) {
	d.message = s.cache.noNodeMessage(c.failures)
	if c.devices.unallocated {
		d.hint = nothingAllocates
	}
	for _, u := range c.storage.unbound {
		if u.hasCapacity != nil && c.failures[noFreeStorage] > 0 {
			d.hint = "The CSI driver has reported no room. " + volumes.HowToSimulate(u.class)
		}
	}
	outcome := c.ineligibility()
	if outcome != "" {
		d.nominatedNode = d.pod.Status.NominatedNodeName
	} else {
		var best *candidate
		if best, outcome = c.preempt(s.pdbs); best != nil {
			d.nominatedNode = best.node.name
			for _, victim := range best.victims {
				d.victims = append(d.victims, victim.pod)
			}
			return
		}
	}
	switch {
	case len(c.devices.claims) > 0:
		d.message += " still not schedulable,"
	case s.settings.Registry.Profile().Enabled("DynamicResourceAllocation"):
		d.message += " no new claims to deallocate,"
	}
	d.message += " preemption: " + outcome
}
