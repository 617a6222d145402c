package redis

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"github.com/valkey-io/valkey-go"

	"github.com/weirscale/weir/exporter/internal/source"
)

const (
	requestTimeout = 5 * time.Second
	// keepAlive is how often a silent connection is pinged, so that a dead one shows.
	keepAlive   = 5 * time.Second
	bufferBytes = 16 << 10
)

// link is a client of one server, or of a whole cluster.
type link struct {
	client  valkey.Client
	cluster bool
	timeout time.Duration
	// tracks means that the server can push the changes of keys.
	tracks bool
	// current is false once the Sentinels name another primary.
	current func() bool

	// sealed keeps the client from dialling again unseen: what answers then may be no primary.
	sealed, lost atomic.Bool
}

func (l *link) Lost() bool { return l.lost.Load() || l.current != nil && !l.current() }

func (l *link) Close() {
	// The client waits for the requests under way, which a frozen server never answers.
	go l.client.Close()
}

// endpoint is what one link is opened to.
type endpoint struct {
	addresses []string
	login     source.Login
	database  int
	// single skips asking whether it is a cluster.
	single  bool
	timeout time.Duration
	// invalidated, if set, asks for client tracking.
	invalidated func([]valkey.ValkeyMessage)
}

func (c connector) connect(to endpoint) (*link, error) {
	l := &link{timeout: to.timeout}
	options := valkey.ClientOption{
		InitAddress: to.addresses, ForceSingleClient: to.single, SelectDB: to.database,
		Username: to.login.Username, Password: to.login.Password, ClientName: "weir", ClientSetInfo: valkey.DisableClientSetInfo,
		Dialer: net.Dialer{Timeout: to.timeout, KeepAlive: keepAlive}, ConnWriteTimeout: to.timeout, DialCtxFn: l.dial,
		DisableCache: to.invalidated == nil, OnInvalidations: to.invalidated,
		// Reading a key must not save it from eviction.
		ClientNoTouch: true,
		DisableRetry:  true, AlwaysPipelining: true, PipelineMultiplex: -1, BlockingPipeline: -1,
		ReadBufferEachConn: bufferBytes, WriteBufferEachConn: bufferBytes, RingScaleEachConn: 8,
		ClusterOption: valkey.ClusterOption{MaxMovedRedirections: 3},
	}
	if c.secure {
		options.TLSConfig = c.tls.Config()
	}
	for {
		client, err := valkey.NewClient(options)
		if err == nil {
			l.client, l.cluster, l.tracks = client, client.Mode() == valkey.ClientModeCluster, !options.DisableCache
			l.sealed.Store(!l.cluster)
			if l.tracks {
				// Tracking takes a second right.
				_, err := l.send(context.Background(), keyless("CLIENT", "CACHING", "YES"), hello)
				l.tracks = err == nil
			}
			return l, nil
		}
		if client != nil {
			client.Close()
		}
		// An old server, or a user with few rights, does without these two.
		switch optional := errors.Is(err, valkey.ErrNoCache); {
		case optional && options.ClientNoTouch && strings.Contains(err.Error(), "NO-TOUCH"):
			options.ClientNoTouch = false
		case optional && !options.DisableCache:
			options.DisableCache, options.OnInvalidations = true, nil
		default:
			return nil, err
		}
	}
}

func (l *link) dial(ctx context.Context, address string, dialer *net.Dialer, config *tls.Config) (net.Conn, error) {
	if l.sealed.Load() {
		l.lost.Store(true)
		return nil, net.ErrClosed
	}
	dial := dialer.DialContext
	if config != nil {
		dial = (&tls.Dialer{NetDialer: dialer, Config: config}).DialContext
	}
	conn, err := dial(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	return &guardedConn{Conn: conn}, nil
}

// command is the words of one request.
type command struct {
	words []string
	// key is the index of the key among the words, and 0 if there is none.
	key int
}

// keyed is for the usual command, whose key is its second word.
func keyed(words ...string) command   { return command{words, 1} }
func keyless(words ...string) command { return command{words, 0} }

// hello tells the role and, unlike ROLE, takes no right. Redis 6.0 needs the version.
var hello = keyless("HELLO", "3")

func (l *link) build(c command) valkey.Completed {
	if c.key == 0 {
		return l.client.B().Arbitrary(c.words...).Build()
	}
	return l.client.B().Arbitrary(c.words[:c.key]...).Keys(c.words[c.key]).Args(c.words[c.key+1:]...).Build()
}

// send pipelines commands, which in a cluster must share a slot. The error is the first that any of them met.
func (l *link) send(ctx context.Context, commands ...command) ([]valkey.ValkeyMessage, error) {
	built, slots := make([]valkey.Completed, len(commands)), map[uint16]bool{}
	for i, c := range commands {
		if built[i] = l.build(c); l.cluster && c.key > 0 {
			slots[built[i].Slot()] = true
		}
	}
	if len(slots) > 1 {
		return nil, errSeveralSlots
	}
	ctx, cancel := context.WithTimeout(ctx, l.timeout)
	defer cancel()
	replies := make([]valkey.ValkeyMessage, len(commands))
	for i, result := range l.client.DoMulti(ctx, built...) {
		var err error
		if replies[i], err = result.ToMessage(); err != nil && !valkey.IsValkeyNil(err) {
			if result.NonValkeyError() != nil && !l.cluster {
				l.lost.Store(true)
			}
			return nil, err
		}
	}
	return replies, nil
}
