package gather

import (
	"io"
	"syscall"
)

// wakeAt keeps a socket from waking Go's poller, which watches it even while nobody reads, for fewer bytes than these.
func wakeAt(from io.Reader, bytes int) {
	socket, ok := from.(syscall.Conn)
	if !ok {
		return
	}
	// These fail only once the connection is closed.
	if raw, err := socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			_ = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_RCVLOWAT, bytes)
		})
	}
}
