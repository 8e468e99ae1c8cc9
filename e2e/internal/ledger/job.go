package ledger

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Kind says how a job is sent, and how its handler must treat it.
type Kind string

// The kinds of job.
const (
	Plain    Kind = "plain"
	Batched  Kind = "batched"
	Delayed  Kind = "delayed"  // by Job.Delay
	Keyed    Kind = "keyed"    // sent twice under one Idempotency-Key
	Flaky    Kind = "flaky"    // its first attempt fails
	Doomed   Kind = "doomed"   // every attempt fails
	Rejected Kind = "rejected" // its handler refuses it for good
)

// Job is one numbered message. Its body follows from its fields, so any change to it shows.
type Job struct {
	Number int
	Kind   Kind
}

// Body returns the message: one line of about 50 to 1,000 bytes.
func (j Job) Body() string {
	filler := strconv.FormatUint(uint64(j.Number+1)*0x9e3779b97f4a7c15, 36)
	return fmt.Sprintf("job %d %s %s", j.Number, j.Kind, strings.Repeat(filler, 3+j.Number%75))
}

// Delay returns how long the job must wait before its first attempt.
func (j Job) Delay() time.Duration {
	if j.Kind != Delayed {
		return 0
	}
	return time.Duration(1+j.Number%5) * time.Second
}

// MustDie reports whether the job's right end is the dead-letter queue.
func (j Job) MustDie() bool { return j.Kind == Doomed || j.Kind == Rejected }

// Parse returns the job whose body this is, and false for any other text.
func Parse(body string) (Job, bool) {
	words := strings.SplitN(body, " ", 4)
	if len(words) < 4 {
		return Job{}, false
	}
	number, err := strconv.Atoi(words[1])
	if err != nil || number < 0 {
		return Job{}, false
	}
	job := Job{Number: number, Kind: Kind(words[2])}
	return job, job.Body() == body
}
