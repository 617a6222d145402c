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
	// PushPrice is what instant wake-up costs, where that keeps it from being the default.
	PushPrice string
	// Configure reads a queue's or broker's settings. Its error is a mistake in the URL; it notes others in group.
	Configure func(group *settings.Group, url string) (Target, error)
}

// Defaults suit the price of a request to one kind of broker.
type Defaults struct {
	// Interval is the time between reads of a queue at rest. The next four are for one whose
	// backlog moves, whose workers sleep, whose workers have slept for long, and that has just woken.
	Interval, Moving, Asleep, Dormant, Waking time.Duration
	// Metered means that requests cost money.
	Metered           bool
	RequestsPerSecond float64
	DiscoverLimit     int
}

// Unmetered are the defaults for a broker whose requests cost next to nothing.
var Unmetered = Defaults{
	Interval: 4 * time.Second, Moving: time.Second, Asleep: 100 * time.Millisecond, Dormant: time.Second, Waking: 50 * time.Millisecond,
	RequestsPerSecond: 1000, DiscoverLimit: 10_000,
}

// PushSaving ends a sentence that says how to get instant wake-up.
const PushSaving = "and a sleeping queue is read every 40 s or less often, instead of 1 to 10 times a second"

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

// VirtualHosts is a Connector whose user can reach several virtual hosts.
type VirtualHosts interface {
	In(vhost string) (Connector, error)
}

// InVhost returns the connector for another virtual host, or for none the same one.
func InVhost(connector Connector, vhost string) (Connector, error) {
	switch hosts, has := connector.(VirtualHosts); {
	case vhost == "":
		return connector, nil
	case has:
		return hosts.In(vhost)
	}
	return nil, Fail(reading.ReasonNotFound, "leave vhost out", "this kind of broker has no virtual hosts")
}

// Services are what a Source is given.
type Services struct {
	Meter *Meter
	Log   *slog.Logger
	// Go runs a task that outlasts a read. Its context ends just before the source is closed.
	Go func(task func(context.Context))
}

// Queue is one queue of a broker.
type Queue struct {
	// ID is the same however the queue was named in the settings.
	ID string
	// URL is for brokers that address queues by one, where it is known.
	URL string
}

// Source reads the queues of one broker. It is safe for concurrent use, but a
// queue is in only one read at a time. An error should be a reading.Problem.
type Source interface {
	Read(ctx context.Context, queue Request) (Sample, error)
}

// A Source may be any of these as well.
type (
	// Batcher reads several queues for less than they cost one by one. It reports once for
	// each, as soon as it can and from any goroutine, so that a slow queue holds up no other.
	Batcher interface {
		ReadBatch(ctx context.Context, queues []Request, report Report)
	}
	// Discoverer calls found, one call at a time, for each lasting queue that matches.
	// With an error it may have found only some.
	Discoverer interface {
		Discover(ctx context.Context, pattern Pattern, found func(name string, queue Queue)) error
	}
	// Pusher calls wake to have a queue read at once, because a message may have come.
	Pusher interface{ PushTo(wake func(id string)) }
	// Pinger makes contact with the broker, as far as that can be done without a queue.
	Pinger interface{ Ping(context.Context) error }
	// Forgetter drops what it keeps about a queue that is no longer read.
	Forgetter interface{ Forget(id string) }
	// Closer ends its connections.
	Closer interface{ Close() }
)

// Report takes the result for one queue.
type Report func(id string, sample Sample, err error)

// Request asks for one queue.
type Request struct {
	Queue
	// Named means that the settings name it, and Wanted that it has an autoscaler. With neither, it was only discovered.
	Named, Wanted bool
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
	// Workers and Heartbeats are not changed once reported.
	Workers    []reading.Worker
	Heartbeats []reading.Heartbeat
	// Note says what is missing from a read that worked, and why.
	Note string
	// Pushing means that the queue is empty, and that a Pusher will tell of its next
	// message, or of the loss of the channel for that.
	Pushing bool
	// Cycle is how far apart a source keeps its requests to spare the server. Readings hold the longer for it.
	Cycle time.Duration
}

// AddNote puts one more clause in Note.
func (s *Sample) AddNote(note string) {
	if s.Note != "" && note != "" {
		s.Note += "; "
	}
	s.Note += note
}
