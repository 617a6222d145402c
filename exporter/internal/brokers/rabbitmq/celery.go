package rabbitmq

import (
	"context"
	"crypto/rand"
	"regexp"
	"strings"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weirscale/weir/exporter/internal/celery"
	"github.com/weirscale/weir/exporter/internal/source"
)

const (
	frameworkCelery = "celery"
	eventExchange   = "celeryev"
	// eventQueuePrefix lets permissions be granted for these queues alone.
	eventQueuePrefix = "weir.celeryev."
	// maxQueuedEventBytes bounds what the broker keeps for an exporter that has stalled.
	maxQueuedEventBytes = 4 << 20
)

// celerySign is how far a queue's consumers show themselves to be Celery's workers.
type celerySign int

const (
	notCelery celerySign = iota
	// maybeCelery is believed once the virtual host turns out to have Celery's events.
	maybeCelery
	surelyCelery
)

// kombuTag is how the library under Celery tags a consumer.
var kombuTag = regexp.MustCompile(`^None\d+$`)

// celeryConnections returns those on which a worker takes commands, or follows the other workers.
func celeryConnections(consumers []consumerEntry) map[string]bool {
	connections := map[string]bool{}
	for _, c := range consumers {
		if queue := c.Queue.value.Name; strings.HasSuffix(queue, ".celery.pidbox") || strings.HasPrefix(queue, eventExchange+".") {
			connections[c.Channel.value.Connection] = true
		}
	}
	delete(connections, "")
	return connections
}

func (c consumerEntry) celerySign(ofCelery map[string]bool) celerySign {
	switch {
	case ofCelery[c.Channel.value.Connection]:
		return surelyCelery
	case kombuTag.MatchString(c.Tag):
		return maybeCelery
	}
	return notCelery
}

// celeryEvents listens to the heartbeats that Celery's workers publish anyway.
// It gets copies in a queue of its own, which goes with its connection.
type celeryEvents struct {
	amqp *declarer
	// named means that the URL says that every queue is Celery's.
	named bool

	mu sync.Mutex
	// running means that a listener has been started, and found that one has seen the exchange.
	running, found bool
	// retryAt holds the next listener off, and guessing does so too where nothing shows that there is any Celery.
	retryAt  time.Time
	guessing backoff
	note     string
	workers  celery.Roster
}

// addTo adds the live workers to a sample, and starts listening if need be. Where
// nothing can be heard, none are listed, and all of them count as busy.
func (c *celeryEvents) addTo(sample *source.Sample, sign celerySign, services source.Services) {
	if sign == notCelery && !c.named {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	now, sure := time.Now(), c.named || sign == surelyCelery || c.found
	// The first worker declares the exchange, so there is nothing to bind to before.
	if !c.running && now.After(c.retryAt) && (sure || c.guessing.over()) && sample.Consumers.Or(1) > 0 {
		c.running = true
		services.Go(func(ctx context.Context) { c.stopped(c.listen(ctx)) })
	}
	if sure {
		sample.HearsWorkers, sample.Heartbeats = true, c.workers.Live(now)
		sample.AddNote(c.note)
	}
}

func (c *celeryEvents) listen(ctx context.Context) error {
	conn, err := c.amqp.conn.Get(ctx)
	if err != nil {
		return err
	}
	channel, err := conn.amqp.Channel()
	if err != nil {
		return err
	}
	defer func() { _ = channel.Close() }()
	// Binding to a missing exchange would leave the queue behind until the connection ends.
	if err := channel.ExchangeDeclarePassive(eventExchange, amqp.ExchangeTopic, true, false, false, false, nil); err != nil {
		return err
	}
	c.mu.Lock()
	c.found = true
	c.mu.Unlock()
	name, limits := eventQueuePrefix+rand.Text(), amqp.Table{amqp.QueueMaxLenArg: celery.MaxWorkers, amqp.QueueMaxLenBytesArg: maxQueuedEventBytes}
	if _, err := channel.QueueDeclare(name, false, true, true, false, limits); err != nil {
		return err
	}
	events, err := channel.Consume(name, "", true, true, false, false, nil)
	if err != nil {
		return err
	}
	if err := channel.QueueBind(name, "worker.*", eventExchange, false, nil); err != nil {
		return err
	}
	c.mu.Lock()
	c.note = ""
	c.mu.Unlock()
	for {
		select {
		case event, open := <-events:
			if !open {
				return amqp.ErrClosed
			}
			c.workers.Hear(event.Body)
		case <-ctx.Done():
			return nil
		}
	}
}

func (c *celeryEvents) stopped(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.workers.Clear()
	c.guessing.lengthen()
	pause := time.Second
	switch replyCode(err) {
	case amqp.NotFound:
		c.note = "no Celery worker has published a heartbeat: there is no exchange " + eventExchange + "; check that the workers run without --without-heartbeat"
	case amqp.AccessRefused:
		pause = amqpPause
		c.note = "Celery's heartbeats cannot be read: grant the user read on " + eventExchange + ", and configure, write and read on queues that begin with " + eventQueuePrefix
	default:
		c.guessing = backoff{}
		c.note = "Celery's heartbeats cannot be read while the AMQP connection is down"
	}
	// The broker logs each refusal, so those that the user did not ask for are rare.
	if !c.named {
		pause = max(pause, min(c.guessing.wait, deniedPause))
	}
	c.running, c.retryAt = false, time.Now().Add(pause)
}
