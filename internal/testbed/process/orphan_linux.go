package process

import "syscall"

// Tied returns attributes that end a child when this process ends, even by a test's time-out.
func Tied() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
