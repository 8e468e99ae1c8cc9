package ledger

import "testing"

func TestLedgerNoticesEachKindOfFault(t *testing.T) {
	var l Ledger
	accept := func(kind Kind, id string) string {
		job := l.Issue(kind)
		l.Accept(job, id)
		return job.Body()
	}
	twice := accept(Plain, "twice")
	l.Handled("twice", twice)
	l.Handled("twice", twice)
	l.Dead("doomed", accept(Doomed, "doomed"))
	l.Dead("healthy", accept(Plain, "healthy"))
	if err := l.Totals().fault(); err != nil {
		t.Fatal(err)
	}

	l.Handled("altered", accept(Plain, "altered")+"!")
	l.Handled("other", accept(Plain, "renamed"))
	l.Handled("early", accept(Delayed, "early"))
	l.Handled("unsent", Job{Number: 99, Kind: Plain}.Body())
	l.Issue(Plain)

	want := Totals{
		Sent: 7, Accepted: 6, Handled: 3, Dead: 2, Spurned: 1, Duplicates: 1,
		Missing: 1, Altered: 2, WrongID: 1, Early: 1,
	}
	if got := l.Totals(); got != want || got.fault() == nil {
		t.Fatalf("totals = %+v, want %+v and a fault", got, want)
	}
}
