package vhost

import "testing"

func TestACommitReachesAQueueThatWasDeclaredAnewMeanwhile(t *testing.T) {
	inBed(t, func(b *bed) {
		b.declare("jobs", nil)
		b.ok(b.session.Transact())
		b.send("jobs", "held", nil)
		_, err := b.vhost.DeleteQueue(b.client, "jobs", false, false)
		b.ok(err)
		b.declare("jobs", nil)
		_, err = b.session.Commit()
		b.ok(err)
		b.holds("jobs", "held")
	})
}
