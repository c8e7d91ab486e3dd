package api

import (
	"context"
	"encoding/base64"
	"io"
	"slices"

	"github.com/coder/websocket"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/mini-apiserver/mini-apiserver/internal/cluster/route"
	"github.com/mini-apiserver/mini-apiserver/registry"
)

// The subprotocols in which a log can be read.
const binaryProtocol, base64Protocol = "binary.k8s.io", "base64.binary.k8s.io"

// watchOverWebSocket agrees to any one subprotocol and then ignores it, as kube-apiserver does.
func (x *exchange) watchOverWebSocket(ctx context.Context, watch registry.Watcher) error {
	protocols, _ := route.WebSocketProtocols(x.r)
	if len(protocols) > 1 {
		return apierrors.NewBadRequest("a watch takes at most one WebSocket subprotocol, beside that of a bearer token")
	}
	x.upgrade(ctx, protocols, func(ctx context.Context, conn *websocket.Conn) error {
		out := messageWriter{conn, websocket.MessageText}
		if x.format.IsProtobuf() {
			out.messageType = websocket.MessageBinary
		}
		relay(ctx, watch, x.format.EventMessages(out))
		return nil
	})
	return nil
}

// logOverWebSocket sends a log as binary messages, or as text in base64.
func (x *exchange) logOverWebSocket(stream func(io.Writer) error) error {
	protocols, _ := route.WebSocketProtocols(x.r)
	chosen := slices.IndexFunc(protocols, func(p string) bool { return p == binaryProtocol || p == base64Protocol })
	if chosen >= 0 {
		protocols = protocols[chosen : chosen+1]
	} else if len(protocols) > 0 {
		return apierrors.NewBadRequest("a log takes the WebSocket subprotocol " + binaryProtocol + " or " + base64Protocol)
	}
	x.upgrade(x.r.Context(), protocols, func(ctx context.Context, conn *websocket.Conn) error {
		defer context.AfterFunc(ctx, x.endStream)()
		var out io.Writer = messageWriter{conn, websocket.MessageBinary}
		if conn.Subprotocol() == base64Protocol {
			out = base64Writer{messageWriter{conn, websocket.MessageText}}
		}
		// An empty first message tells the client that the stream is open.
		if _, err := out.Write(nil); err != nil {
			return err
		}
		return stream(out)
	})
	return nil
}

// upgrade runs send on a WebSocket, with a context that also ends when the client goes.
func (x *exchange) upgrade(ctx context.Context, protocols []string, send func(context.Context, *websocket.Conn) error) {
	// Browsers are kept out by the loopback guard, or else need credentials that a page cannot borrow.
	conn, err := websocket.Accept(x.w, x.r, &websocket.AcceptOptions{Subprotocols: protocols, InsecureSkipVerify: true})
	if err != nil {
		return // Accept has responded
	}
	defer conn.CloseNow() //nolint:errcheck // an error says only that it was closed already

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(conn.CloseRead(context.WithoutCancel(ctx)), cancel)()
	if send(ctx, conn) == nil {
		_ = conn.Close(websocket.StatusNormalClosure, "")
	}
}

// messageWriter sends each write as one message.
type messageWriter struct {
	conn        *websocket.Conn
	messageType websocket.MessageType
}

func (m messageWriter) Write(message []byte) (int, error) {
	ctx, cancel := context.WithTimeout(context.Background(), stalledClientTimeout)
	defer cancel()
	return len(message), m.conn.Write(ctx, m.messageType, message)
}

// base64Writer encodes each write by itself.
type base64Writer struct{ out io.Writer }

func (b base64Writer) Write(data []byte) (int, error) {
	_, err := b.out.Write(base64.StdEncoding.AppendEncode(nil, data))
	return len(data), err
}
