// Package source says what a broker's package must provide, and holds what
// they all need: URLs, credentials, request budgets and problem reports.
package source

import (
	"context"
	"log/slog"
	"time"

	"github.com/weirscale/weir/shared/reading"
	"github.com/weirscale/weir/shared/settings"
)

// Driver is one kind of broker.
type Driver struct {
	System reading.System
	// Schemes are what its URLs start with, in lower case.
	Schemes []string
	// Suffixes are the settings that it takes, beyond those of every broker.
	Suffixes []settings.Suffix
	Defaults Defaults
	// Configure reads the settings of a queue or broker. It notes mistakes in
	// group, and what it returns is then not used.
	Configure func(group *settings.Group, url string) Target
}

// Defaults suit the price of a request to one kind of broker.
type Defaults struct {
	// Interval is the time between reads of a queue at rest. The next three are
	// for one whose backlog moves, whose workers sleep, and that has just woken.
	Interval, Moving, Asleep, Waking time.Duration
	// Metered means that requests cost money.
	Metered           bool
	RequestsPerSecond float64
	DiscoverLimit     int
}

// Target is what a URL and the settings beside it point to.
type Target struct {
	Connector Connector
	// Queue is empty for a whole broker.
	Queue Queue
	// InstantWake asks the broker to tell of a sleeping queue's first message.
	InstantWake bool
}

// Connector is all that it takes to reach one broker as one user. It must be
// comparable: queues with equal connectors share a Source.
type Connector interface {
	// Address tells people which broker this is. It holds no secret.
	Address() string
	// Locate returns the broker's queue of that name, or why there can be none.
	Locate(name string) (Queue, error)
	// Open does no I/O. The Source connects when it is first read.
	Open(Services) Source
}

// Services are what a Source is given.
type Services struct {
	Meter *Meter
	Log   *slog.Logger
	// Poke asks for a queue to be read at once, because a message may have come.
	Poke func(id string)
}

// Queue is one queue of a broker.
type Queue struct {
	// ID is the same however the queue was named in the settings.
	ID string
	// URL is for brokers that address queues by one, where it is known.
	URL string
}

// Source reads the queues of one broker. It is safe for concurrent use, but a
// queue is in only one call of Read at a time.
type Source interface {
	// Read reports exactly once for each request, as soon as it can and from any
	// goroutine, so that a slow queue does not hold up the rest.
	Read(ctx context.Context, requests []Request, report Report)
	// Discover calls found, one call at a time, for each lasting queue that matches.
	// With an error it may have found only some.
	Discover(ctx context.Context, pattern Pattern, found func(name string, queue Queue)) error
	// Ping makes contact with the broker, as far as that can be done without a queue.
	Ping(ctx context.Context) error
	// Forget drops whatever is kept about a queue that is no longer read.
	Forget(id string)
	Close()
}

// Report takes the result for one queue. An error should be a reading.Problem.
type Report func(id string, sample Sample, err error)

// Request asks for one queue.
type Request struct {
	Queue
	// Asleep means that it is read very often, to catch its first message.
	Asleep      bool
	InstantWake bool
	// Workers asks for the list of its consumers.
	Workers bool
	// Thorough is for a single read. It tries, and waits for, all that later reads would.
	Thorough bool
}

// Sample is what the broker said. Its counters may go down, as the broker's do.
type Sample struct {
	reading.Measures
	// Workers is not changed once reported.
	Workers []reading.Worker
	// Note says what is missing from a read that worked, and why.
	Note string
}
