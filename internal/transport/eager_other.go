//go:build !linux

package transport

import "net"

func eager(c net.Conn) net.Conn { return c }
