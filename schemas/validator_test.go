package schemas

import (
	"sync"
	"testing"

	"github.com/mini-apiserver/mini-apiserver/schemas/internal/catalog"
)

func TestFormats(t *testing.T) {
	for format, values := range map[string]struct{ good, bad []any }{
		"dns-label":             {[]any{"a-1", nil}, []any{"", "a.b"}},
		"port":                  {[]any{int64(1), int64(65535), "http"}, []any{int64(0), int64(65536), "80", ""}},
		"ip":                    {[]any{"010.0.0.1", "::1"}, []any{"1.2.3", "10.0.0.0/8"}},
		"strict-ip":             {[]any{"10.0.0.1"}, []any{"010.0.0.1"}},
		"cidr":                  {[]any{"10.0.0.1/8"}, []any{"10.0.0.1"}},
		"env-name":              {[]any{"1 a.b"}, []any{"a=b"}},
		"relative-path":         {[]any{"a/..b"}, []any{"/a", "a/../b", ".."}},
		"non-negative-quantity": {[]any{"0", "1Gi"}, []any{"-1m", "much"}},
		"positive-quantity":     {[]any{"1n"}, []any{"0"}},
		"k8s-short-name":        {[]any{"a"}, []any{"a.b"}},
		"no-such-format":        {nil, []any{"a"}},
	} {
		for _, value := range values.good {
			if problems := FormatProblems(format, value); len(problems) > 0 {
				t.Errorf("%s refuses %#v: %s", format, value, problems)
			}
		}
		for _, value := range values.bad {
			if len(FormatProblems(format, value)) == 0 {
				t.Errorf("%s accepts %#v", format, value)
			}
		}
	}
}

// Kinds share compiled definitions, so the race detector has something to watch here.
func TestKindsCanBeFirstUsedAtOnce(t *testing.T) {
	fresh := catalog.New(generated)
	var users sync.WaitGroup
	for _, name := range []string{"core.v1.PodTemplate", "core.v1.ReplicationController", "apps.v1.Deployment", "batch.v1.Job"} {
		users.Go(func() {
			first, err := fresh.Rules(name)
			if err != nil {
				t.Error(err)
				return
			}
			template := map[string]any{"template": map[string]any{"spec": map[string]any{"containers": []any{map[string]any{}}}}}
			_ = first.Validate(map[string]any{"spec": template})
			if again, _ := fresh.Rules(name); again != first {
				t.Errorf("%s was compiled twice", name)
			}
		})
	}
	users.Wait()
}
