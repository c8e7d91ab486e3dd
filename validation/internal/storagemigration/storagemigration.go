// Package storagemigration validates the kinds of storagemigration.k8s.io, as far as
// schemas/constraints/storagemigration.yaml cannot.
package storagemigration

import (
	migrationv1 "k8s.io/api/storagemigration/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

// Rules returns the rules of the API group's kinds.
func Rules() []rule.Set {
	return []rule.Set{rule.For[*migrationv1.StorageVersionMigration]{
		Update: func(migration, old *migrationv1.StorageVersionMigration) field.ErrorList {
			return rule.Immutable(migration.Spec, old.Spec, rule.Spec())
		},
	}}
}
