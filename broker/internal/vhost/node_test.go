package vhost

import (
	"syscall"
	"testing"

	"github.com/harelane/harelane/broker/internal/disk/disktest"
)

func TestSettingsRefusedOnAFullDiskDoNotAppearLater(t *testing.T) {
	inBed(t, func(b *bed) {
		b.ok(b.node.PutSettings(map[string][]byte{"changed": []byte("old"), "deleted": []byte("old")}))
		b.disk.SetFault(func(op disktest.Op, _ string) error {
			if op == disktest.Write {
				return syscall.ENOSPC
			}
			return nil
		})
		if b.node.PutSettings(map[string][]byte{"changed": []byte("new"), "deleted": nil, "added": []byte("new")}) == nil {
			b.Error("a full disk took the change")
		}
		b.disk.SetFault(nil)
		b.restart()
		if got := b.node.Settings(""); len(got) != 2 || string(got["changed"]) != "old" || string(got["deleted"]) != "old" {
			b.Errorf("the settings are %q", got)
		}
	})
}
