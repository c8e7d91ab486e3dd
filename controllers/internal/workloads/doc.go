// Package workloads is what the controllers of packages apps, batch, autoscaling and disruption share.
//
// Start reading at [Controller], a kind's cache and queue. [ControllerRefManager] adopts and releases children,
// [PodControl] creates and deletes pods, and [Slots] lets a sync skip the pods that have not changed.
package workloads
