//go:build !linux

package guard

import (
	"errors"
	"net"
)

func socketUID(_, _ net.Addr) (int, error) { return 0, errors.ErrUnsupported }
