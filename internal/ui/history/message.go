package history

import (
	"bytes"
	"cmp"
	"net/http"
	"regexp"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/internal/ui/manifest"
	"github.com/mini-apiserver/mini-apiserver/registry"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// admissionLead matches the server's own words about who refused, which quote nothing from the request.
var admissionLead = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`admission webhook "[\w.-]+" denied the request|failed calling webhook "[\w.-]+"|` +
		`(?:Validating|Mutating)AdmissionPolicy '[\w.-]+'(?: with binding '[\w.-]+' denied request)?|` +
		`exceeded quota: [\w.-]+`)
})

// safeMessage hides what may quote a Secret or a token: a webhook, a policy or a CRD's rule can put anything in its
// message.
func (r *Recorder) safeMessage(call *registry.Call, status *metav1.Status) string {
	const rest = ". The rest of the message is hidden, since it may quote a secret"
	lead, resource := admissionLead().FindString(status.Message), call.Resource.Resource
	switch {
	case resource == "secrets", resource == "tokenreviews", call.Subresource == "token":
	case (lead != "" || status.Reason == metav1.StatusReasonInvalid) && r.mayCarrySecret(call):
		lead = cmp.Or(lead, invalidFields(status))
	default:
		return manifest.Redact(status.Message)
	}
	return cmp.Or(lead, http.StatusText(int(status.Code))) + rest
}

// mayCarrySecret reports a custom resource whose schema has room for a Secret. The object itself cannot be asked,
// since one that is refused is never stored.
func (r *Recorder) mayCarrySecret(call *registry.Call) bool {
	crd := r.registry.Store().Get(storage.Key{
		Resource: "customresourcedefinitions.apiextensions.k8s.io", Name: call.Resource.GroupResource().String(),
	})
	has := func(text string) bool { return crd != nil && bytes.Contains(crd.Value, []byte(text)) }
	return has(`"data":`) || has(`"stringData":`) || has(`"x-kubernetes-preserve-unknown-fields":true`)
}

// invalidFields names the fields that failed validation, each with the type of its error alone.
func invalidFields(status *metav1.Status) string {
	if status.Details == nil {
		return ""
	}
	var fields []string
	for _, cause := range status.Details.Causes {
		errorType, _, _ := strings.Cut(cause.Message, ":")
		fields = append(fields, cause.Field+": "+errorType)
	}
	return manifest.Redact(strings.Join(fields, ", "))
}
