//go:build !linux

package consumer

import (
	"os"
	"syscall"
)

func ownProcessGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true}
}

func namelessFile() (*os.File, error) {
	file, err := os.CreateTemp("", "harelane-message-")
	if err == nil {
		_ = os.Remove(file.Name()) // The open file outlives its name.
	}
	return file, err
}
