//go:build !linux

package process

import "syscall"

// Tied returns default attributes: only Linux can end a child when its parent ends.
func Tied() *syscall.SysProcAttr { return nil }
