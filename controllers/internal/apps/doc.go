// Package apps holds the controllers of ReplicaSets, ReplicationControllers, Deployments, StatefulSets and DaemonSets.
//
// Each kind has files named for it, and replicaset.go is the simplest to start reading at. history.go keeps the
// ControllerRevisions of StatefulSets and DaemonSets.
package apps
