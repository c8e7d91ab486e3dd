package guard

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"
)

// connect returns both ends of a connection, and the client's uid. Root's tests connect as another user.
func connect(t *testing.T, host string) (client, server net.Conn, uid int) {
	t.Helper()
	if !CanIdentifyPeers() {
		t.Skip("this kernel has no socket diagnostics")
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(host, "0"))
	if err != nil {
		t.Skip(err)
	}
	defer listener.Close()
	uid = os.Geteuid()
	if uid == 0 {
		uid = 4242
		runtime.LockOSThread() // for good: the thread ends with the test
		if err := syscall.Setfsuid(uid); err != nil {
			t.Fatal(err)
		}
	}
	if client, err = net.Dial("tcp", listener.Addr().String()); err != nil {
		t.Fatal(err)
	}
	if server, err = listener.Accept(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = client.Close(), server.Close() })
	return client, server, uid
}

func request(ctx context.Context, owner int, path string) *httptest.ResponseRecorder {
	recorder := httptest.NewRecorder()
	pass := http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})
	OwnerOnly(owner, pass).ServeHTTP(recorder, httptest.NewRequestWithContext(ctx, http.MethodGet, path, nil))
	return recorder
}

func TestOnlyTheOwnerAndRootGetPastHealthAndMetrics(t *testing.T) {
	for _, host := range []string{"127.0.0.1", "::1"} {
		t.Run(host, func(t *testing.T) {
			_, server, uid := connect(t, host)
			ctx := WithPeerUser(t.Context(), server)
			if got := request(ctx, uid, "/snapshot"); got.Code != 200 {
				t.Errorf("the owner got %s", got.Body)
			}
			for path, want := range map[string]int{"/snapshot": 403, "/api": 403, "/readyz/ping": 200, "/metrics": 200} {
				got := request(ctx, uid+1, path)
				if got.Code != want || want == 403 && !strings.Contains(got.Body.String(), "--allow-other-users") {
					t.Errorf("another user got %d for %s: %s", got.Code, path, got.Body)
				}
			}
		})
	}
	if got := request(context.WithValue(t.Context(), peerKey{}, peerUser{uid: 0}), 1000, "/snapshot"); got.Code != 200 {
		t.Errorf("root got %s", got.Body)
	}
}

func TestACallerThatHasHungUpIsNotTakenForRoot(t *testing.T) {
	client, server, uid := connect(t, "127.0.0.1")
	if err := client.Close(); err != nil {
		t.Fatal(err)
	}
	if got := request(WithPeerUser(t.Context(), server), uid+1, "/api"); got.Code != 403 {
		t.Errorf("got %d", got.Code)
	}
}
