package consumer

import "syscall"

// ownProcessGroup also has the command killed if the consumer is, because the
// broker then gives its job to another replica.
func ownProcessGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
