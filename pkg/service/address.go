package service

import (
	"net"
	"os"
	"strings"
)

// Dialable turns the address on which a service listens into one that reaches it from this machine.
func Dialable(listen string) string {
	host, port, err := net.SplitHostPort(listen)
	if err != nil {
		port = listen
	}
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	return net.JoinHostPort(host, port)
}

// URL is Dialable for an HTTP server, with the scheme.
func URL(listen string, secure bool) string {
	if secure {
		return "https://" + Dialable(listen)
	}
	return "http://" + Dialable(listen)
}

// IsThisContainer reports whether this process is in a container and host is a name for
// loopback, which people often take to mean the machine around it.
func IsThisContainer(host string) bool {
	return IsLocalhost(host) && inContainer()
}

// IsLocalhost reports whether host is a name or an address for loopback.
func IsLocalhost(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

func inContainer() bool {
	for _, marker := range []string{"/.dockerenv", "/run/.containerenv"} {
		if _, err := os.Stat(marker); err == nil {
			return true
		}
	}
	return os.Getenv("KUBERNETES_SERVICE_HOST") != ""
}
