// Package volumes holds the controllers of persistent storage: binding PersistentVolumeClaims to PersistentVolumes
// (binder.go) and reclaiming those (reclaim.go), protecting both while in use (protection.go), the claims of ephemeral
// volumes (ephemeral.go), and a provisioner whose volumes hold nothing (provisioner.go).
//
// Start reading at [Binder]. index.go says which volume suits which claim, for the scheduler too.
package volumes
