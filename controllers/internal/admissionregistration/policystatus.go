// Package admissionregistration keeps the status of ValidatingAdmissionPolicies.
package admissionregistration

import (
	"context"

	registrationv1 "k8s.io/api/admissionregistration/v1"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/controllers/internal/workloads"
)

type policy = registrationv1.ValidatingAdmissionPolicy

// PolicyStatus type-checks each generation of a policy once, so a CRD that comes later is not noticed.
func PolicyStatus(mgr *loop.Manager) {
	const name = "validatingadmissionpolicy-status"
	client := loop.For[*policy](mgr).As(name)
	workloads.NewController(mgr, name, func(ctx context.Context, p *policy) error {
		if p.Status.ObservedGeneration >= p.Generation {
			return nil
		}
		p = p.DeepCopy()
		p.Status.ObservedGeneration = p.Generation
		p.Status.TypeChecking = &registrationv1.TypeChecking{ExpressionWarnings: mgr.Registry.TypeCheck(p)}
		return client.UpdateStatus(ctx, p)
	})
}
