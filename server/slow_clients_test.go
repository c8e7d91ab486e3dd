package server_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/mini-apiserver/mini-apiserver/internal/cluster/guard"
	"github.com/mini-apiserver/mini-apiserver/server"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// pipes is a listener without buffers, on which simulated time can pass.
type pipes chan net.Conn

func (p pipes) Accept() (net.Conn, error) {
	if connection, open := <-p; open {
		return connection, nil
	}
	return nil, net.ErrClosed
}

func (p pipes) Close() error { close(p); return nil }

func (pipes) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)} }

// send opens a connection and writes some text to it.
func (p pipes) send(t *testing.T, text string) *bufio.Reader {
	ours, theirs := net.Pipe()
	t.Cleanup(func() { _ = ours.Close() })
	p <- theirs
	if _, err := io.WriteString(ours, text); err != nil {
		t.Fatal(err)
	}
	return bufio.NewReader(ours)
}

func (p pipes) create(t *testing.T, name string) {
	body := `{"metadata":{"name":"` + name + `"}}`
	wantStatus(t, p.send(t, rawRequest("POST", configMaps, len(body))+body), 201)
}

func wantStatus(t *testing.T, connection *bufio.Reader, code int) {
	t.Helper()
	if answer := readAnswer(t, connection); answer.StatusCode != code {
		t.Errorf("got %s, want %d", answer.Status, code)
	}
}

func rawRequest(method, path string, length int) string {
	return fmt.Sprintf("%s %s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n", method, path, length)
}

func readAnswer(t *testing.T, connection *bufio.Reader) *http.Response {
	answer, err := http.ReadResponse(connection, nil)
	if err != nil {
		t.Fatal(err)
	}
	return answer
}

func TestSlowClientsAreDroppedInTime(t *testing.T) {
	for name, slow := range map[string]struct {
		sends string
		// A client that reads is cut off after exactly this time, and one that does not read by this time.
		reads bool
		limit time.Duration
		last  string
	}{
		"headers": {"GET / HTTP/1.1\r\nHost: local", true, 10 * time.Second, ""},
		"body":    {rawRequest("POST", configMaps, 100) + "{", true, time.Minute, "did not arrive in time"},
		"idle":    {rawRequest("GET", "/livez", 0), true, 90 * time.Second, "ok"},
		"reader":  {rawRequest("GET", configMaps, 0), false, 66 * time.Second, ""},
	} {
		t.Run(name, func(t *testing.T) {
			capCost(t, 128)
			synctest.Test(t, func(t *testing.T) {
				listener, began := make(pipes), time.Now()
				start(t, server.Options{}.On(listener))
				connection := listener.send(t, slow.sends)
				if !slow.reads {
					time.Sleep(slow.limit)
				}
				got, err := io.ReadAll(connection)
				if err != nil || time.Since(began).Round(time.Second) > slow.limit+time.Second || time.Since(began) < slow.limit ||
					!strings.Contains(string(got), slow.last) || !slow.reads && len(got) > 0 {
					t.Errorf("after %v: %q, %v", time.Since(began), got, err)
				}
			})
		})
	}
}

func TestAStalledWatcherIsDroppedAndSlowsNobody(t *testing.T) {
	capCost(t, 128)
	synctest.Test(t, func(t *testing.T) {
		listener := make(pipes)
		start(t, server.Options{}.On(listener))
		watch := func() io.Reader {
			return readAnswer(t, listener.send(t, rawRequest("GET", configMaps+"?watch=1", 0))).Body
		}
		stalled, attentive := watch(), bufio.NewReader(watch())
		createAndSee := func(name string) {
			began := time.Now()
			listener.create(t, name)
			if event, err := attentive.ReadString('\n'); !strings.Contains(event, name) || time.Since(began) > time.Second {
				t.Fatalf("after %v: %q, %v", time.Since(began), event, err)
			}
		}
		createAndSee("first")
		createAndSee("second")

		time.Sleep(time.Minute)
		if got, err := io.ReadAll(stalled); len(got) > 0 || err == nil {
			t.Errorf("the stalled watch went on: %q, %v", got, err)
		}
		time.Sleep(time.Minute) // no limit of ordinary requests applies to a watch
		createAndSee("third")
	})
}

func TestAWatchThatNamesNoTimeoutEndsAfterAnHour(t *testing.T) {
	capCost(t, 128)
	synctest.Test(t, func(t *testing.T) {
		listener := make(pipes)
		start(t, server.Options{}.On(listener))
		began := time.Now()
		_, err := io.ReadAll(readAnswer(t, listener.send(t, rawRequest("GET", configMaps+"?watch=1", 0))).Body)
		if lasted := time.Since(began); err != nil || lasted.Round(time.Minute) != time.Hour {
			t.Errorf("it ended after %v: %v", lasted, err)
		}
	})
}

func TestSlowSendersTakeOnlyTheRoomOfWrites(t *testing.T) {
	capCost(t, 128)
	synctest.Test(t, func(t *testing.T) {
		listener := make(pipes)
		start(t, server.Options{}.On(listener))
		for range guard.DefaultCapacity().Writes {
			listener.send(t, rawRequest("POST", configMaps, 100))
		}
		synctest.Wait()
		wantStatus(t, listener.send(t, rawRequest("POST", configMaps, 0)), 429)
		wantStatus(t, listener.send(t, rawRequest("GET", configMaps, 0)), 200)
	})
}

// holdingBackend keeps the commit of an object whose name begins with "held" waiting.
type holdingBackend struct {
	storage.Backend
	release chan struct{}
}

func (b holdingBackend) Commit(ctx context.Context, txn storage.Txn) (int64, error) {
	for key := range txn.Write {
		if strings.HasPrefix(key.Name, "held") {
			<-b.release
		}
	}
	return b.Backend.Commit(ctx, txn)
}

func TestLargeBodiesTakeTurns(t *testing.T) {
	capCost(t, 512)
	synctest.Test(t, func(t *testing.T) {
		const size = 3 << 20 // two fit in the budget
		listener, backend := make(pipes), holdingBackend{storage.NewMemory(storage.Snapshot{}), make(chan struct{})}
		start(t, server.Options{Backend: backend}.On(listener))
		post := func(name, query string, missing int) *bufio.Reader {
			defer synctest.Wait()
			body := `{"metadata":{"name":"` + name + `"},"data":{"a":"` + strings.Repeat("x", 100_000) + `"}}`
			return listener.send(t, rawRequest("POST", configMaps+query, size)+body+strings.Repeat(" ", size-len(body)-missing))
		}
		began := time.Now()
		for i := range 2 {
			post(fmt.Sprint("unfinished", i), "", 1)
			post(fmt.Sprint("unread", i), "", 0)
		}
		wantStatus(t, post("behind-slow-clients", "", 0), 201)

		held := []*bufio.Reader{post("held1", "", 0), post("held2", "", 0)}
		impatient, patient := post("impatient", "?timeout=5s", 0), post("patient", "", 0)
		listener.create(t, "small")
		if waited := time.Since(began); waited > 0 {
			t.Errorf("the writes that had room waited %v", waited)
		}
		wantStatus(t, impatient, 429)
		if waited := time.Since(began); waited != 5*time.Second {
			t.Errorf("the impatient write was refused after %v", waited)
		}
		wantStatus(t, listener.send(t, rawRequest("GET", configMaps+"/patient", 0)), 404)
		close(backend.release)
		for _, connection := range append(held, patient) {
			wantStatus(t, connection, 201)
		}
	})
}

func TestOnlySoManyLargeBodiesWait(t *testing.T) {
	capCost(t, 128)
	synctest.Test(t, func(t *testing.T) {
		budget := guard.NewBodyBudget()
		for range 2 { // the second time, all the room must be back
			ctx, cancel := context.WithCancel(t.Context())
			outcomes := make(chan error, 200)
			for range cap(outcomes) {
				go func() {
					release, err := budget.Reserve(ctx, 1<<20)
					if outcomes <- err; err == nil {
						<-ctx.Done()
						release()
					}
				}()
			}
			synctest.Wait()
			active, refused := 0, 0
			for range len(outcomes) {
				if err := <-outcomes; err == nil {
					active++
				} else if apierrors.IsTooManyRequests(err) {
					refused++
				}
			}
			if active != 8 || refused != 200-128 {
				t.Errorf("%d are at work, and %d were refused", active, refused)
			}
			cancel()
			synctest.Wait()
		}
	})
}
