package child

import "syscall"

// endWithParent covers SIGKILL, which cannot be passed on.
func endWithParent(attributes *syscall.SysProcAttr) { attributes.Pdeathsig = syscall.SIGKILL }
