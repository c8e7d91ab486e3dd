package route

import (
	"encoding/base64"
	"net/http"
	"strings"
)

// tokenProtocol begins the subprotocol in which a browser, which cannot set headers, sends its bearer token.
const tokenProtocol = "base64url.bearer.authorization.k8s.io."

// IsWebSocket reports whether a request asks for an upgrade to WebSocket.
func IsWebSocket(r *http.Request) bool {
	return strings.EqualFold(r.Header.Get("Upgrade"), "websocket")
}

// WebSocketProtocols returns the subprotocols that a request offers, and apart from them its bearer token.
// A token that is malformed, repeated or not accompanied by another subprotocol comes back as one that nobody has.
func WebSocketProtocols(r *http.Request) (protocols []string, token string) {
	if !IsWebSocket(r) {
		return nil, ""
	}
	var tokens []string
	for protocol := range strings.SplitSeq(strings.Join(r.Header.Values("Sec-WebSocket-Protocol"), ","), ",") {
		protocol = strings.TrimSpace(protocol)
		if encoded, isToken := strings.CutPrefix(protocol, tokenProtocol); isToken {
			tokens = append(tokens, encoded)
		} else if protocol != "" {
			protocols = append(protocols, protocol)
		}
	}
	if len(tokens) == 0 {
		return protocols, ""
	}
	decoded, err := base64.RawURLEncoding.DecodeString(tokens[0])
	if err != nil || len(tokens) > 1 || len(protocols) == 0 {
		return protocols, tokenProtocol
	}
	return protocols, string(decoded)
}
