package lab

import (
	"errors"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
	"testing"
	"time"
)

// These lie below the range from which the kernel picks ports for outgoing
// connections, so a port stays free while its server restarts.
const (
	firstPort = 20000
	portCount = 10000
)

// reservations keeps a UDP socket open on each port handed out. It does not
// hinder a TCP listener, tells other test processes that the number is taken,
// and goes away with this process however it ends.
var reservations struct {
	sync.Mutex
	sockets []*net.UDPConn
}

// FreePorts returns n loopback TCP ports that no other user of this package,
// in any process, is given while this process lives.
func FreePorts(n int) ([]int, error) {
	var ports []int
	start := rand.IntN(portCount)
	for i := 0; i < portCount && len(ports) < n; i++ {
		if port := firstPort + (start+i)%portCount; reserve(port) {
			ports = append(ports, port)
		}
	}
	if len(ports) < n {
		return nil, errors.New("no free loopback port")
	}
	return ports, nil
}

func reserve(port int) bool {
	loopback := net.IPv4(127, 0, 0, 1)
	socket, err := net.ListenUDP("udp", &net.UDPAddr{IP: loopback, Port: port})
	if err != nil {
		return false
	}
	reservations.Lock()
	reservations.sockets = append(reservations.sockets, socket)
	reservations.Unlock()

	// A child started meanwhile would inherit the trial listener until its exec.
	starting.Lock()
	defer starting.Unlock()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: loopback, Port: port})
	return err == nil && listener.Close() == nil
}

// Address returns the loopback address with this port.
func Address(port int) string {
	return net.JoinHostPort("127.0.0.1", strconv.Itoa(port))
}

// FreeAddress returns a loopback host:port on which nothing listens.
func FreeAddress(t testing.TB) string {
	t.Helper()
	ports, err := FreePorts(1)
	Require(t, err)
	return Address(ports[0])
}

// Listens returns a check that passes when address takes a TCP connection.
func Listens(address string) func() error {
	return func() error {
		dialer := net.Dialer{Timeout: time.Second}
		conn, err := dialer.Dial("tcp", address)
		if err != nil {
			return err
		}
		return conn.Close()
	}
}
