package consumer

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// ownProcessGroup also has the command killed if the consumer is, because the
// broker then gives its job to another replica.
func ownProcessGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// namelessFile lives in memory, since a container may have no folder to write to.
func namelessFile() (*os.File, error) {
	fd, err := unix.MemfdCreate("message", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	return os.NewFile(uintptr(fd), "message"), nil
}
