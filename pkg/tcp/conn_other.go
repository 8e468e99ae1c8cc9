//go:build !linux || race

package tcp

import "net"

// A Conn is a TCP connection.
type Conn struct{ *net.TCPConn }

// Wrap takes over conn, which must be a *net.TCPConn.
func Wrap(conn net.Conn) *Conn { return &Conn{conn.(*net.TCPConn)} }
