package server_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mini-apiserver/mini-apiserver/server"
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
	if answer := readAnswer(t, p.send(t, rawRequest("POST", configMaps, len(body))+body)); answer.StatusCode != 201 {
		t.Fatal(answer.Status)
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
			synctest.Test(t, func(t *testing.T) {
				listener, began := make(pipes), time.Now()
				start(t, server.Options{Listener: listener})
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
	synctest.Test(t, func(t *testing.T) {
		listener := make(pipes)
		start(t, server.Options{Listener: listener})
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
	synctest.Test(t, func(t *testing.T) {
		listener := make(pipes)
		start(t, server.Options{Listener: listener})
		began := time.Now()
		_, err := io.ReadAll(readAnswer(t, listener.send(t, rawRequest("GET", configMaps+"?watch=1", 0))).Body)
		if lasted := time.Since(began); err != nil || lasted.Round(time.Minute) != time.Hour {
			t.Errorf("it ended after %v: %v", lasted, err)
		}
	})
}
