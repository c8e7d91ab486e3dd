package validation_test

import (
	"context"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/mini-apiserver/mini-apiserver/internal/matchconditions"
)

// readerOfMaps lets the user "reader" get ConfigMaps.
type readerOfMaps struct{}

func (readerOfMaps) Authorize(_ context.Context, asked authorizer.Attributes) (authorizer.Decision, string, error) {
	if asked.GetUser().GetName() == "reader" && asked.GetVerb() == "get" && asked.GetResource() == "configmaps" {
		return authorizer.DecisionAllow, "", nil
	}
	return authorizer.DecisionNoOpinion, "", nil
}

func TestMatchConditions(t *testing.T) {
	input := matchconditions.Input{Object: &corev1.ConfigMap{Data: map[string]string{"k": "v"}}, Authorizer: readerOfMaps{}}
	input.Request.UserInfo.Username, input.Request.Resource.Resource = "reader", "configmaps"
	const failing = `object.data.absent == "v"`
	for _, test := range []struct {
		expressions    []string
		matches, fails bool
	}{
		{[]string{`object.data.k == "v"`, `oldObject == null`, `request.userInfo.username == "reader"`}, true, false},
		{[]string{`authorizer.requestResource.check("get").allowed()`}, true, false},
		{[]string{`authorizer.requestResource.check("delete").allowed()`}, false, false},
		{[]string{"true", failing}, false, true},
		{[]string{failing, "false"}, false, false},
	} {
		conditions := make([]matchconditions.Condition, len(test.expressions))
		for i, expression := range test.expressions {
			var err error
			if conditions[i], err = matchconditions.Compile(expression); err != nil {
				t.Fatal(err)
			}
		}
		if matches, err := matchconditions.Match(t.Context(), conditions, input); matches != test.matches || (err != nil) != test.fails {
			t.Errorf("%q: got %v, %v", test.expressions, matches, err)
		}
	}
}
