// Package volumes holds PersistentVolume, PersistentVolumeClaim and the defaults of volume sources.
package volumes

import "github.com/mini-apiserver/mini-apiserver/registry/internal/kind"

// Kinds returns PersistentVolume and PersistentVolumeClaim.
func Kinds() []*kind.Kind { return []*kind.Kind{persistentVolumes(), persistentVolumeClaims()} }
