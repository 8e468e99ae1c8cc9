package store_test

import (
	"flag"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/harelane/harelane/broker/internal/disk/disktest"
)

var crashGoal = flag.Int("crashes", 1000, "how many crashes TestSeededCrashes simulates")

func TestNothingConfirmedIsLostInventedOrReordered(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		if _, err := simulate(scripts.Draw(t, "script"), nil); err != nil {
			t.Fatal(err)
		}
	})
}

// TestSeededCrashes runs the same scripts every time, and as many as -crashes asks for.
func TestSeededCrashes(t *testing.T) {
	t.Parallel()
	seed, total := 0, 0
	for ; total < *crashGoal; seed++ {
		crashes, err := simulate(scripts.Example(seed), nil)
		if err != nil {
			t.Fatalf("script %d: %v", seed, err)
		}
		total += crashes
	}
	t.Logf("%d crashes in %d scripts", total, seed)
}

func TestSimulationCatchesEachMissingSync(t *testing.T) {
	t.Parallel()
	ignoreFile := func(prefix string) disktest.Fault {
		return func(op disktest.Op, name string) error {
			if op == disktest.Sync && strings.HasPrefix(name, prefix) {
				return disktest.ErrIgnore
			}
			return nil
		}
	}
	ignoreDirAfter := func(before disktest.Op, prefix string) disktest.Fault {
		due := false
		return func(op disktest.Op, name string) error {
			if op == disktest.SyncDir && due {
				return disktest.ErrIgnore
			}
			due = op == before && strings.HasPrefix(name, prefix)
			return nil
		}
	}
	for name, sabotage := range map[string]disktest.Fault{
		"log":                         ignoreFile("log-"),
		"segment":                     ignoreFile("segment-"),
		"manifest":                    ignoreFile("manifest"),
		"folder after a new manifest": ignoreDirAfter(disktest.Rename, "manifest"),
		"folder after a new segment":  ignoreDirAfter(disktest.Sync, "segment-"),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for seed := range 5000 {
				if _, err := simulate(scripts.Example(seed), sabotage); err != nil {
					t.Logf("caught by script %d: %.200s", seed, err)
					return
				}
			}
			t.Error("the missing sync went unnoticed")
		})
	}
}
