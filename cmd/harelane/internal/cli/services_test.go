package cli

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestServiceGetsItsWholeDrainAndThenIsGivenUpOn(t *testing.T) {
	for stopsAfter, givenUp := range map[time.Duration]bool{time.Hour + time.Second: false, 2 * time.Hour: true} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), 24*time.Hour)
			defer cancel()
			stopped := make(chan struct{})
			err := stopSettings{Drain: time.Hour}.enforce(ctx, func() error {
				defer close(stopped)
				<-ctx.Done()
				time.Sleep(stopsAfter)
				return nil
			})
			if (err != nil) != givenUp {
				t.Errorf("a stop that takes %v gave %v", stopsAfter, err)
			}
			<-stopped
		})
	}
}
