package groups

import (
	migrationv1 "k8s.io/api/storagemigration/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

func migrationRules() []rule.Set {
	return []rule.Set{rule.For[*migrationv1.StorageVersionMigration]{
		Update: func(migration, old *migrationv1.StorageVersionMigration) field.ErrorList {
			return rule.Immutable(migration.Spec, old.Spec, rule.Spec())
		},
	}}
}
