package api

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/mini-apiserver/mini-apiserver/registry"
	"github.com/mini-apiserver/mini-apiserver/server/internal/wire"
)

// patienceWithWatcher is how long a client may leave its watch unread before it is dropped.
const patienceWithWatcher = 30 * time.Second

// NextEvents waits for the events of a watch, as [registry.Watch.Next] does.
type NextEvents = func(context.Context) ([]registry.Event, error)

func (x *exchange) watch(ctx context.Context) error {
	options, err := x.listOptions()
	if err != nil {
		return err
	}
	lifetime := time.Hour // the longest that a real server keeps a watch which names no timeout
	if seconds := options.TimeoutSeconds; seconds != nil && *seconds > 0 {
		const aYear = 365 * 24 * 60 * 60 // keeps the duration from overflowing
		lifetime = time.Duration(min(*seconds, aYear)) * time.Second
	}
	ctx, cancel := context.WithTimeout(ctx, lifetime)
	defer cancel()
	watch, err := x.Registry.Watch(ctx, x.request, options)
	if err != nil {
		return err
	}
	defer watch.Stop()
	next := watch.Next
	if x.Tamper != nil {
		next = x.Tamper(next)
	}

	if strings.EqualFold(x.r.Header.Get("Upgrade"), "websocket") {
		x.watchOverWebSocket(ctx, next)
		return nil
	}
	x.w.Header().Set("Content-Type", x.format.StreamType())
	x.w.WriteHeader(http.StatusOK)
	out := streamWriter{x.w, http.NewResponseController(x.w)}
	if out.control.Flush() == nil {
		relay(ctx, next, x.format.EventStream(out))
	}
	return nil
}

func relay(ctx context.Context, next NextEvents, out *wire.EventWriter) {
	for {
		events, err := next(ctx)
		if err == nil {
			err = out.Write(events)
		}
		if err != nil {
			if !errors.Is(err, io.EOF) {
				_ = out.WriteError(err) // fails in turn if it was the client that went
			}
			return
		}
	}
}

// streamWriter sends each write at once, and gives up on a client that has stopped reading.
type streamWriter struct {
	w       http.ResponseWriter
	control *http.ResponseController
}

func (s streamWriter) Write(data []byte) (int, error) {
	var cutting sync.WaitGroup
	cutting.Add(1)
	stalled := time.AfterFunc(patienceWithWatcher, func() {
		defer cutting.Done()
		_ = s.control.SetWriteDeadline(time.Now())
	})
	defer func() {
		if !stalled.Stop() {
			cutting.Wait() // under HTTP/2, using the writer after its handler has returned is a panic
		}
	}()
	return flushing{s.w}.Write(data)
}

func (x *exchange) watchOverWebSocket(ctx context.Context, next NextEvents) {
	// Browsers are kept out by the loopback guard, or else need credentials that a page cannot borrow.
	conn, err := websocket.Accept(x.w, x.r, &websocket.AcceptOptions{InsecureSkipVerify: true})
	if err != nil {
		return // Accept has answered
	}
	defer conn.CloseNow() //nolint:errcheck // an error says only that it was closed already

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(conn.CloseRead(context.WithoutCancel(ctx)), cancel)()
	out := messageWriter{conn, websocket.MessageText}
	if x.format.IsProtobuf() {
		out.messageType = websocket.MessageBinary
	}
	relay(ctx, next, x.format.EventMessages(out))
	_ = conn.Close(websocket.StatusNormalClosure, "")
}

type messageWriter struct {
	conn        *websocket.Conn
	messageType websocket.MessageType
}

func (m messageWriter) Write(message []byte) (int, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patienceWithWatcher)
	defer cancel()
	return len(message), m.conn.Write(ctx, m.messageType, message)
}
