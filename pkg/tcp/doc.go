// Package tcp makes a busy TCP connection cheaper to read and write.
//
// Go prepares each system call for blocking: it wakes its monitor thread, which
// may hand the caller's core to another thread. A socket's calls never block,
// so on Linux a Conn makes them directly. Waiting, deadlines and closing stay
// with Go's poller. In return, work that wakes an idle process is not preempted
// before the next timer, garbage collection or ordinary system call.
//
// Under the race detector a Conn is an ordinary connection, since the detector
// learns the order of events from the ordinary calls.
package tcp
