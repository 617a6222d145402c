package proxy

import (
	"context"
	"errors"
	"net"
	"syscall"
)

// socketBytes is asked for as each buffer of each socket, and Linux doubles it. Left
// to itself the kernel grows them to megabytes, which count against the scaler's memory.
const socketBytes = 16 << 10

// limitBuffers must come before the handshake, which promises the other end a window.
func limitBuffers(_, _ string, socket syscall.RawConn) error {
	var err error
	failed := socket.Control(func(fd uintptr) {
		err = errors.Join(setOption(syscall.SetsockoptInt, fd, syscall.SO_RCVBUF), setOption(syscall.SetsockoptInt, fd, syscall.SO_SNDBUF))
	})
	return errors.Join(failed, err)
}

// setOption is generic since the type of a descriptor differs between systems.
func setOption[FD ~int | ~uintptr](set func(FD, int, int, int) error, fd uintptr, option int) error {
	return set(FD(fd), syscall.SOL_SOCKET, option, socketBytes)
}

// Dial connects to a pod with a socket of bounded size.
func Dial(ctx context.Context, network, address string) (net.Conn, error) {
	return (&net.Dialer{Control: limitBuffers}).DialContext(ctx, network, address)
}
