// Package workloads is what the controllers of packages apps, batch, autoscaling and disruption share.
//
// Start reading at [Controller], a kind's cache and queue. [ControllerRefManager] adopts and releases children,
// and [PodControl] creates and deletes pods.
package workloads
