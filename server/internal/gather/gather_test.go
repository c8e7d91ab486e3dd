package gather

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"testing/synctest"
	"time"
)

func gathering() (server *conn, client net.Conn) {
	near, client := net.Pipe()
	server = &conn{Conn: near, listener: &Listener{}}
	server.progress.L = &server.mu
	server.gathers.Store(true)
	return server, client
}

func TestWritesThatWaitGoOutTogetherAndBeforeTheClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, client := gathering()
		for _, word := range []string{"one", "two", "three"} {
			if _, err := server.Write([]byte(word)); err != nil {
				t.Fatal(err)
			}
			synctest.Wait()
		}
		go func() {
			_ = server.SetWriteDeadline(time.Now()) // as TLS does
			_ = server.Close()
		}()
		synctest.Wait()
		room := make([]byte, 100)
		for _, want := range []string{"one", "twothree", ""} {
			if n, err := client.Read(room); string(room[:n]) != want || want == "" && !errors.Is(err, io.EOF) {
				t.Fatalf("read %q and %v, want %q", room[:n], err, want)
			}
		}
	})
}

func TestAClientThatDoesNotReadHoldsWritersBackButNotTheClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, _ := gathering()
		accepted, failed := 0, make(chan error)
		go func() {
			for accepted < 100*mostPending {
				n, err := server.Write(bytes.Repeat([]byte("x"), 1<<10))
				if accepted += n; err != nil {
					failed <- err
					return
				}
			}
			failed <- nil
		}()
		synctest.Wait()
		if accepted > 2*mostPending {
			t.Errorf("%d bytes were accepted", accepted)
		}
		began := time.Now()
		_ = server.Close()
		if err := <-failed; !errors.Is(err, os.ErrDeadlineExceeded) && !errors.Is(err, net.ErrClosed) || time.Since(began) != linger {
			t.Errorf("the writer ended with %v after %v", err, time.Since(began))
		}
	})
}

func TestAnAbandonedConnectionClosesAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, _ := gathering()
		if _, err := server.Write([]byte("unread")); err != nil {
			t.Fatal(err)
		}
		began := time.Now()
		server.listener.Abandon()
		if err := server.Close(); err != nil || time.Since(began) > 0 {
			t.Errorf("closing took %v: %v", time.Since(began), err)
		}
	})
}
