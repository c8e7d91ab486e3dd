// Package storagemigration holds the kinds of storagemigration.k8s.io: StorageVersionMigration.
package storagemigration

import (
	migrationv1 "k8s.io/api/storagemigration/v1"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

// Group returns the API group's kinds.
func Group() kind.Group {
	return kind.Group{Kinds: []*kind.Kind{{
		Type:         kind.TypeOf[migrationv1.StorageVersionMigration](migrationv1.SchemeGroupVersion, nil),
		Plural:       "storageversionmigrations",
		NotActedOn:   "mini-apiserver stores StorageVersionMigrations but migrates nothing",
		Strategy:     kind.Strategy{NeedsResourceVersion: true},
		Subresources: []kind.Subresource{kind.StatusOnly()},
		Table: kind.TableOf(kind.Cells("Resource", "What is migrated.", func(migration *migrationv1.StorageVersionMigration) string {
			return migration.Spec.Resource.String()
		})),
	}}}
}
