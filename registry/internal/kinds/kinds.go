// Package kinds lists the built-in API groups. Each has a package below with its kinds' names, defaults, strategies
// and tables, and its validation under the same name in validation/internal and schemas/constraints.
package kinds

import (
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kinds/admissionregistration"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kinds/apiextensions"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kinds/apiregistration"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kinds/apps"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kinds/authentication"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kinds/authorization"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kinds/autoscaling"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kinds/batch"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kinds/certificates"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kinds/coordination"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kinds/core"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kinds/discovery"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kinds/events"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kinds/flowcontrol"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kinds/networking"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kinds/node"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kinds/nodestats"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kinds/policy"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kinds/rbac"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kinds/resource"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kinds/scheduling"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kinds/storage"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kinds/storagemigration"
)

// Groups returns every built-in API group, in the order of discovery.
func Groups() []kind.Group {
	return []kind.Group{
		core.Group(),
		events.Group(),
		apps.Group(),
		autoscaling.Group(),
		batch.Group(),
		policy.Group(),
		admissionregistration.Group(),
		apiregistration.Group(),
		certificates.Group(),
		coordination.Group(),
		discovery.Group(),
		flowcontrol.Group(),
		storagemigration.Group(),
		networking.Group(),
		node.Group(),
		rbac.Group(),
		resource.Group(),
		scheduling.Group(),
		storage.Group(),
		authentication.Group(),
		authorization.Group(),
		apiextensions.Group(),
		nodestats.Group(),
	}
}
