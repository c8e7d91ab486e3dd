//go:build unix

package named

import "syscall"

// detached lets a process outlive its terminal.
func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
