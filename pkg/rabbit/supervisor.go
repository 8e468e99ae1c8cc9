package rabbit

import (
	"context"
	"math/rand/v2"
	"time"

	"go.uber.org/zap"
)

const (
	minBackoff = 50 * time.Millisecond
	// maxBackoff is short so that a request can ride out a restart of the broker.
	maxBackoff = time.Second
	// A failure that goes on is logged this often.
	reminderInterval = 30 * time.Second
)

// backoff spaces out tries at something that keeps failing. Its zero value starts short.
type backoff struct{ last time.Duration }

// wait sleeps for longer than the time before, with jitter. It reports false if ctx ended.
func (b *backoff) wait(ctx context.Context) bool {
	b.last = min(max(2*b.last, minBackoff), maxBackoff)
	timer := time.NewTimer(b.last/2 + rand.N(b.last/2))
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}

// A supervisor keeps one connection alive.
type supervisor struct {
	dialer *dialer
	log    *zap.Logger
	// session uses a connection until it is lost or ctx ends, and returns why.
	// The supervisor closes the connection.
	session func(ctx context.Context, conn *connection) error
	// failed, if set, hears of every failed dial and every ended session.
	failed func(error)
}

// run returns nil when ctx ends. It gives up, with the reason, only if the broker
// has never let it in and refuses twice in a row: to the library, a broker that
// dies during the login looks like one that refuses the password.
func (s *supervisor) run(ctx context.Context) error {
	var (
		pause    backoff
		admitted bool
		refusals int
		loggedAt time.Time
	)
	connectedLevel := zap.DebugLevel // A connection is news only after a warning.
	for {
		conn, err := s.dialer.dial(ctx)
		if err == nil {
			s.log.Log(connectedLevel, "connected to the broker", zap.String("addr", conn.addr), zap.String("connection", s.dialer.name))
			conn.log = s.log
			began := time.Now()
			err = s.session(ctx, conn)
			conn.close()
			admitted, loggedAt = admitted || !isRefusal(err), time.Time{}
			if time.Since(began) > maxBackoff {
				pause = backoff{}
			}
		}
		if ctx.Err() != nil {
			return nil
		}
		if s.failed != nil {
			s.failed(err)
		}
		if refusals++; !isRefusal(err) {
			refusals = 0
		}
		switch {
		case refusals >= 2 && !admitted:
			return err
		case refusals == 1 && !admitted: // The next try decides.
		case refusals == 1 || time.Since(loggedAt) > reminderInterval:
			s.log.Warn("no connection to the broker; trying again", zap.Error(err), zap.String("connection", s.dialer.name))
			loggedAt, connectedLevel = time.Now(), zap.InfoLevel
		}
		if !pause.wait(ctx) {
			return nil
		}
	}
}
