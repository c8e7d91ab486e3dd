//go:build !linux

package gather

import "io"

func wakeAt(io.Reader, int) {}
