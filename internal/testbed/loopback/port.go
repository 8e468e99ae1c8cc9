// Package loopback hands tests free local ports, and TLS certificates that are valid for them.
package loopback

import (
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
)

// The range lies below the ephemeral ports, so no outgoing connection takes
// a port while its server is being restarted.
const firstPort, lastPort = 20000, 32000

var claims struct {
	sync.Mutex
	sockets []net.PacketConn
}

// Port returns a free TCP port that no other test process will be given while this one lives.
func Port() int {
	var err error
	for range 1000 {
		port := firstPort + rand.IntN(lastPort-firstPort)
		if err = claim(address(port)); err == nil {
			return port
		}
	}
	panic("no free loopback port: " + err.Error())
}

// Addr returns 127.0.0.1 with a port from Port.
func Addr() string { return address(Port()) }

func address(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

// claim holds the UDP port of the same number as a machine-wide lock, which leaves the TCP port free.
func claim(addr string) error {
	lock, err := net.ListenPacket("udp", addr)
	if err != nil {
		return err
	}
	claims.Lock()
	claims.sockets = append(claims.sockets, lock)
	claims.Unlock()

	// Dialling, unlike listening, leaves no socket for a concurrent fork to inherit.
	if Listens(addr) {
		return &net.AddrError{Err: "in use", Addr: addr}
	}
	return nil
}

// Listens reports whether anything accepts connections on addr.
func Listens(addr string) bool {
	conn, err := net.Dial("tcp", addr)
	if err == nil {
		_ = conn.Close()
	}
	return err == nil
}
