package kafka

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/weirscale/weir/exporter/internal/source"
	"github.com/weirscale/weir/shared/reading"
)

const (
	clientID       = "weir-exporter"
	requestTimeout = 5 * time.Second
	// A request names at most so many groups or topics, or so many partitions.
	namesPerRequest      = 1000
	partitionsPerRequest = 10_000
	// anyBroker stands for a node where any will do, and the client picks one.
	anyBroker int32 = -1
	// width is how many brokers are asked at once.
	width = 16
)

// client sends requests within the budget. Weir routes them itself, so that an
// error costs only what it is about, and is never a part left out of a sum.
type client struct {
	*kgo.Client
	meter *source.Meter
}

func (client) Lost() bool { return false }

func (c connector) newClient(ctx context.Context, meter *source.Meter) (client, error) {
	mechanisms, err := c.mechanisms(ctx)
	if err != nil {
		return client{}, err
	}
	// Later versions name a topic only by its ID.
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.OffsetFetch.Int16(), 9)
	options := []kgo.Opt{
		kgo.SeedBrokers(strings.Split(c.seeds, ",")...), kgo.ClientID(clientID), kgo.SASL(mechanisms...), kgo.MaxVersions(versions),
		kgo.DisableClientMetrics(), kgo.BrokerMaxReadBytes(source.MaxReplyBytes), kgo.FetchMaxBytes(source.MaxReplyBytes / 2),
		kgo.DialTimeout(requestTimeout), kgo.RequestTimeoutOverhead(requestTimeout),
		// A request for any broker goes on to the next if one is down.
		kgo.RequestRetries(3), kgo.RetryBackoffFn(func(int) time.Duration { return 20 * time.Millisecond }),
	}
	if c.encrypted {
		options = append(options, kgo.DialTLSConfig(c.tls.Config()))
	}
	made, err := kgo.NewClient(options...)
	return client{made, meter}, err
}

func (c client) ask(ctx context.Context, node int32, request kmsg.Request) (kmsg.Response, error) {
	if err := c.meter.Spend(ctx, kmsg.NameForKey(request.Key())); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if node == anyBroker {
		return c.Request(ctx, request)
	}
	return c.Broker(int(node)).Request(ctx, request)
}

// question is one kind of request about many items, each of which one broker knows.
type question[T any, R kmsg.Response] struct {
	node    func(T) int32
	most    int
	request func([]T) kmsg.Request
	// answer and fail are called one at a time.
	answer func([]T, R)
	fail   func(T, error)
}

// put asks all the brokers side by side. One that fails to answer is not asked the rest.
func (q question[T, R]) put(ctx context.Context, c client, items []T) {
	byNode := map[int32][]T{}
	var nodes []int32
	for _, item := range items {
		node := q.node(item)
		if byNode[node] == nil {
			nodes = append(nodes, node)
		}
		byNode[node] = append(byNode[node], item)
	}
	var mu sync.Mutex
	source.Each(nodes, width, time.Second, func(node int32) {
		var response kmsg.Response
		var err error
		for some := range slices.Chunk(byNode[node], q.most) {
			if err == nil {
				response, err = c.ask(ctx, node, q.request(some))
			}
			func() {
				mu.Lock()
				defer mu.Unlock()
				if err == nil {
					q.answer(some, response.(R))
					return
				}
				for _, item := range some {
					q.fail(item, err)
				}
			}()
		}
	})
}

// errLeftOut is what each item starts with, until an answer has been found for it.
var errLeftOut = source.Fail(reading.ReasonUnavailable, "check that the cluster is healthy", "the broker left a group or a partition out of its answer")

// isTooOld reports whether the broker lacks a request. The client exports no error for that.
func isTooOld(err error) bool {
	return err != nil && (errors.Is(err, kerr.UnsupportedVersion) || strings.Contains(err.Error(), "broker is too old"))
}

// isTooLarge is likewise for a reply past the limit, which is also how another protocol's looks.
func isTooLarge(err error) bool { return strings.Contains(err.Error(), "invalid large response size") }

// explain sorts an error by remedy, and leaves the network's as they are. About names a group or a topic.
func explain(err error, about string) error {
	if errors.As(err, new(*kgo.ErrFirstReadEOF)) {
		return source.Fail(reading.ReasonUnreachable, "check that the port is Kafka's, and whether it needs kafkas:// or a login", "the broker closed the connection at once")
	}
	refusal, refused := errors.AsType[*kerr.Error](err)
	switch {
	case err == nil:
		return nil
	case isTooOld(err):
		return source.Fail(reading.ReasonUnsupported, "use Kafka 3.0 or later, and 4.1 or later for share groups", "the broker is too old to tell of %s", about)
	case isTooLarge(err):
		return source.Fail(reading.ReasonUnavailable, "check that the port is Kafka's, and whether it needs kafkas://",
			"the broker's reply is not Kafka's, or is larger than %d MiB", source.MaxReplyBytes>>20)
	case !refused:
		return err
	}
	switch refusal {
	case kerr.SaslAuthenticationFailed, kerr.UnsupportedSaslMechanism, kerr.IllegalSaslState:
		return source.Fail(reading.ReasonDenied, "check the user, the password and sasl in the URL", "the broker refused the login: %s", refusal.Message)
	case kerr.TopicAuthorizationFailed, kerr.GroupAuthorizationFailed, kerr.ClusterAuthorizationFailed:
		return source.Fail(reading.ReasonDenied, "allow Describe on the group and its topics", "the broker refused to tell of %s: %s", about, refusal.Message)
	case kerr.UnknownTopicOrPartition, kerr.InvalidTopicException:
		return source.Fail(reading.ReasonNotFound, "check the name, or create the topic", "%s does not exist", about)
	}
	return source.Fail(reading.ReasonUnavailable, "check that the cluster is healthy", "%s cannot be read: %s", about, refusal.Message)
}
