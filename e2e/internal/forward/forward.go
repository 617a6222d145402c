// Package forward lets pods reach a server that listens on loopback.
package forward

import (
	"context"
	"io"
	"net"
)

// Start passes connections from one address to another until ctx ends. It
// returns the address that it bound, since from may leave the port open.
func Start(ctx context.Context, from, to string) (string, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", from)
	if err != nil {
		return "", err
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go join(ctx, client, to)
		}
	}()
	return listener.Addr().String(), nil
}

func join(ctx context.Context, client net.Conn, to string) {
	defer client.Close()
	server, err := new(net.Dialer).DialContext(ctx, "tcp", to)
	if err != nil {
		return
	}
	go func() {
		defer server.Close()
		_, _ = io.Copy(server, client)
	}()
	_, _ = io.Copy(client, server)
}
