package webhook

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/match"
)

// These tests need no registry. Those that follow a write through its webhooks are in package registry.

type fakeCluster struct {
	kind.Cluster
	settings kind.Settings
}

func (c *fakeCluster) Settings() *kind.Settings { return &c.settings }

// send calls a handler as a validating webhook with a timeout of ten seconds.
func send(ctx context.Context, handler http.HandlerFunc) error {
	cluster := &fakeCluster{settings: kind.Settings{WebhookHandlers: map[string]http.Handler{"team/hooks": handler}}}
	secrets := &kind.Kind{Plural: "secrets"}
	write := &kind.Write{Call: kind.Call{Context: ctx, Cluster: cluster, Kind: secrets}, Options: &metav1.DeleteOptions{}}
	request, _ := match.NewRequest(write, secrets)
	c := call{
		Request: request,
		hook: &hook{MutatingWebhook: admissionregistrationv1.MutatingWebhook{
			ClientConfig:            clientConfig{Service: &admissionregistrationv1.ServiceReference{Namespace: "team", Name: "hooks"}},
			TimeoutSeconds:          new(int32(10)),
			AdmissionReviewVersions: []string{"v1"},
		}},
	}
	_, err := c.send()
	return err
}

// respond puts the review's uid in the place of $uid.
func respond(w http.ResponseWriter, r *http.Request, response string) {
	body, _ := io.ReadAll(r.Body)
	_, _ = io.WriteString(w, strings.Replace(response, "$uid", gjson.GetBytes(body, "request.uid").Raw, 1))
}

func review(response string) string {
	return `{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","response":` + response + "}"
}

func TestOnlyABusyWebhookThatSaysWhenIsRetried(t *testing.T) {
	for _, test := range []struct {
		code       int
		retryAfter string
		failures   int
		wantCalls  int
		wantTime   time.Duration
		wantErr    string
	}{
		{429, "1", 2, 3, 2 * time.Second, ""},
		{503, "0", 1, 2, 0, ""},
		{429, "0", 99, 11, 0, "too many requests"},
		{429, "6", 99, 2, 10 * time.Second, "context deadline exceeded"},
		{429, "", 1, 1, 0, "too many requests"},
		{429, "Wed, 21 Oct 2026 07:28:00 GMT", 1, 1, 0, "too many requests"},
		{400, "0", 1, 1, 0, "rejected our request"},
	} {
		synctest.Test(t, func(t *testing.T) {
			calls, start := 0, time.Now()
			err := send(t.Context(), func(w http.ResponseWriter, r *http.Request) {
				calls++
				if calls <= test.failures {
					w.Header().Set("Retry-After", test.retryAfter)
					w.WriteHeader(test.code)
				}
				respond(w, r, review(`{"uid":$uid,"allowed":true}`))
			})
			if calls != test.wantCalls || time.Since(start) != test.wantTime {
				t.Errorf("%v: %d calls in %v", test, calls, time.Since(start))
			}
			if (err == nil) != (test.wantErr == "") || err != nil && !strings.Contains(err.Error(), test.wantErr) {
				t.Errorf("%v: got %v", test, err)
			}
		})
	}
}

func TestAWebhookIsToldWhatIsLeftOfTheRequestsTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
		defer cancel()
		time.Sleep(time.Millisecond)
		err := send(ctx, func(_ http.ResponseWriter, r *http.Request) {
			if r.URL.RawQuery != "timeout=2s" {
				t.Errorf("the query is %q", r.URL.RawQuery)
			}
			<-r.Context().Done()
		})
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
	})
}

func TestUnusableResponses(t *testing.T) {
	status := `{"kind":"Status","status":"` + metav1.StatusFailure + `","message":"out of order"}`
	for want, response := range map[string]struct {
		code int
		body string
	}{
		"could not find the requested resource": {404, ""},
		"failed to call webhook: out of order":  {403, status},
		"status code 307":                       {307, ""},
		"invalid character":                     {200, "<html>"},
		"larger than 8 MiB":                     {200, strings.Repeat(" ", 9<<20)},
		"webhook response was absent":           {200, "{}"},
		"expected response.uid":                 {200, review(`{"uid":"other"}`)},
		"expected webhook response of":          {200, `{"response":{"uid":$uid}}`},
		"may not return response.patch":         {200, review(`{"uid":$uid,"patch":"W10="}`)},
	} {
		err := send(t.Context(), func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(response.code)
			respond(w, r, response.body)
		})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestCheckServices(t *testing.T) {
	for mapping, wantValid := range map[string]bool{
		"team/hooks=https://127.0.0.1:9443/base": true,
		"team/hooks:8443=https://127.0.0.1":      true,
		"hooks=https://127.0.0.1":                false,
		"team/hooks:0=https://127.0.0.1":         false,
		"team/hooks:0443=https://127.0.0.1":      false,
		"team/hooks=http://127.0.0.1":            false,
		"team/hooks=https://user@127.0.0.1":      false,
	} {
		service, target, _ := strings.Cut(mapping, "=")
		if err := CheckServices(map[string]string{service: target}); (err == nil) != wantValid {
			t.Errorf("%s: got %v", mapping, err)
		}
	}
}
