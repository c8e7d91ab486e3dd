package stats

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"k8s.io/client-go/rest"
)

func relayFile(t *testing.T, content string) (string, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "summary")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	source, err := Relay(path, nil)
	if err != nil {
		t.Fatal(err)
	}
	summary, err := source.Summary(t.Context(), "mine")
	return string(summary), err
}

func TestRelayReadsFilesAsPeopleSaveThem(t *testing.T) {
	const (
		asJSON = "{\n\"node\": {\"nodeName\": \"theirs\", \"cpu\": {\"time\": \"2026-01-02T03:04:05Z\", \"usageCoreNanoSeconds\": 18446744073709551615}},\n\"pods\": [{\"podRef\": {\"name\": \"日本\"}}]}\n"
		asYAML = "# recorded\n---\nnode:\n  cpu:\n    time: 2026-01-02T03:04:05Z\n    usageCoreNanoSeconds: 18446744073709551615\npods:\n- podRef: {name: 日本}\n---\n"
		want   = `{"node":{"cpu":{"time":"2026-01-02T03:04:05Z","usageCoreNanoSeconds":18446744073709551615},"nodeName":"mine"},"pods":[{"podRef":{"name":"日本"}}]}`
	)
	for _, text := range []string{asJSON, asYAML} {
		windows := strings.ReplaceAll(text, "\n", "\r\n")
		little, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
		big, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(text)
		for _, content := range []string{text, windows, "\uFEFF" + text, little, big} {
			if got, err := relayFile(t, content); got != want {
				t.Errorf("%q was relayed as %s (%v)", content, got, err)
			}
		}
	}
}

func TestRelayNamesWhatIsWrongWithAFile(t *testing.T) {
	for content, want := range map[string]string{
		"":                             "0 documents",
		`{"node":{}} {"node":{}}`:      "2 documents",
		"kind: Node":                   "not a Summary",
		`{"node":null}`:                "not a Summary",
		"{\"node\":{\"x\":\"\xe9t\"}}": "invalid UTF-8",
	} {
		if _, err := relayFile(t, content); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", content, err, want)
		}
	}
}

func TestAServerThatTakesNoStatsIsLeftNoNode(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPut {
			t.Errorf("unexpected %s %s", r.Method, r.URL)
		}
		http.Error(w, `{"kind":"Status","reason":"NotFound","message":"no such path\u001b[2J","details":{}}`, http.StatusNotFound)
	}))
	defer server.Close()
	client, err := NewClient(&rest.Config{Host: server.URL}, "mine")
	if err != nil {
		t.Fatal(err)
	}
	source, _ := Relay("-", strings.NewReader(`{"node":{}}`))
	ctx, cancel := context.WithTimeout(t.Context(), requestTimeout)
	defer cancel()
	if err := (Pusher{Client: client, Source: source, Log: io.Discard}).Run(ctx, requestTimeout); err == nil || err.Error() != `no such path\x1b[2J` {
		t.Errorf("got %q, want the server's refusal as plain text", err)
	}
}

func TestPrintKeepsTextText(t *testing.T) {
	var out strings.Builder
	err := Print(&out, []byte(`{"node": {"nodeName": "n", "fs": {"availableBytes": 1048575, "capacityBytes": 18446744073709551615}},
		"pods": [{"podRef": {"namespace": "a", "name": "日\u001b[2J\n\t\u202e"}, "volume": [{"name": "v", "usedBytes": 1023}]}]}`))
	const want = `NODE   SAMPLED   CPU   MEMORY   AVAILABLE   PROCESSES   PODS
n      -         -     -        -           -           1

FILESYSTEM   USED   AVAILABLE   CAPACITY   FREE   INODES FREE
node         -      1.0 MiB     16.0 EiB   0.0%   -

VOLUME   POD                    CLAIM   HEALTH   USED     AVAILABLE   CAPACITY   FREE   INODES FREE
v        a/日\x1b[2J\n\t\u202e   -       -        1023 B   -           -          -      -
`
	if err != nil || out.String() != want {
		t.Errorf("got %v and\n%s", err, out.String())
	}
}
