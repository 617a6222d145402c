// Package feed gives autoscalers and Idlers their readings: from the exporter's stream, which they share, or from Prometheus.
package feed

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/input/promql"
	"github.com/weirscale/weir/shared/reading"
	"github.com/weirscale/weir/shared/stream"
)

// Feed asks the exporter for what its subscribers need, and tells each when
// one of its queues changes.
type Feed struct {
	follower   *stream.Follower
	prometheus *promql.Client

	mu sync.Mutex
	// queues holds each namespace's demand for each queue.
	queues map[string][]*demand
	shares shares
}

// demand is what the subscriptions of one namespace want of one queue.
type demand struct {
	namespace     string
	subscriptions []*Subscription
	granted       bool
}

func (d *demand) tell() {
	for _, subscription := range d.subscriptions {
		subscription.changed()
	}
}

// demandFor is nil where there is none.
func (f *Feed) demandFor(c claim) *demand {
	if at := slices.IndexFunc(f.queues[c.queue], func(d *demand) bool { return d.namespace == c.namespace }); at >= 0 {
		return f.queues[c.queue][at]
	}
	return nil
}

// Subscription is one user's queues. It is for one goroutine at a time.
type Subscription struct {
	feed      *Feed
	namespace string
	changed   func()
	wants     []stream.Want
	queried   []*promql.Queue
}

// New returns a Feed of the exporter at address. Prometheus may be nil.
func New(address string, prometheus *promql.Client, log *slog.Logger) *Feed {
	feed := &Feed{prometheus: prometheus, queues: map[string][]*demand{}}
	feed.shares = shares{limit: stream.MaxWants, tenants: map[string]*tenant{}, changed: func(c claim, granted bool) {
		d := feed.demandFor(c)
		d.granted = granted
		feed.forward(c, d)
		d.tell()
	}}
	feed.follower = stream.NewFollower(address, log, func(queue string) {
		feed.mu.Lock()
		defer feed.mu.Unlock()
		for _, d := range feed.queues[queue] {
			d.tell()
		}
	})
	return feed
}

// Run follows the exporter until ctx ends.
func (f *Feed) Run(ctx context.Context) { f.follower.Run(ctx) }

// Connected reports whether the stream is open and alive.
func (f *Feed) Connected() bool { return f.follower.Connected() }

// Subscribe returns a Subscription, with no queues yet, for something in
// namespace. It calls changed, which must not block.
func (f *Feed) Subscribe(namespace string, changed func()) *Subscription {
	return &Subscription{feed: f, namespace: namespace, changed: changed}
}

// Set replaces the queues of the subscription, and asks for each as closely says.
// One that is repeated counts once.
func (s *Subscription) Set(queues []v1alpha1.QueueRef, closely stream.Want) {
	var wants []stream.Want
	var queried []*promql.Queue
	for _, queue := range queues {
		if queue.Prometheus == nil {
			if closely.Queue = queue.String(); !slices.Contains(wants, closely) {
				wants = append(wants, closely)
			}
			continue
		}
		same := func(q *promql.Queue) bool { return q.Name == queue.Name && q.Queries == *queue.Prometheus }
		if slices.ContainsFunc(queried, same) {
			continue
		}
		if at := slices.IndexFunc(s.queried, same); at >= 0 {
			queried = append(queried, s.queried[at])
		} else {
			queried = append(queried, s.feed.prometheus.For(s.namespace).PollQueue(queue.Name, *queue.Prometheus, s.changed))
		}
	}
	for _, q := range s.queried {
		if !slices.Contains(queried, q) {
			q.Stop()
		}
	}
	s.queried = queried
	s.follow(wants)
}

// Close ends the subscription.
func (s *Subscription) Close() { s.Set(nil, stream.Want{}) }

func (s *Subscription) follow(wants []stream.Want) {
	if slices.Equal(wants, s.wants) {
		return
	}
	f := s.feed
	f.mu.Lock()
	defer f.mu.Unlock()
	before := s.wants
	s.wants = slices.Clone(wants)
	for _, want := range before {
		d := f.demandFor(claim{s.namespace, want.Queue})
		d.subscriptions = slices.DeleteFunc(d.subscriptions, func(other *Subscription) bool { return other == s })
	}
	var added []claim
	for _, want := range wants {
		c := claim{s.namespace, want.Queue}
		if f.demandFor(c) == nil {
			f.queues[c.queue], added = append(f.queues[c.queue], &demand{namespace: c.namespace}), append(added, c)
		}
		d := f.demandFor(c)
		d.subscriptions = append(d.subscriptions, s)
	}
	for _, want := range slices.Concat(before, wants) {
		c := claim{s.namespace, want.Queue}
		switch d := f.demandFor(c); {
		case d == nil:
		case len(d.subscriptions) > 0:
			f.forward(c, d)
		default:
			f.shares.remove(c)
			if f.queues[c.queue] = slices.DeleteFunc(f.queues[c.queue], func(other *demand) bool { return other == d }); len(f.queues[c.queue]) == 0 {
				delete(f.queues, c.queue)
			}
		}
	}
	for _, c := range added {
		f.shares.add(c)
	}
}

func (f *Feed) forward(c claim, d *demand) {
	if !d.granted {
		f.follower.DropFor(c.namespace, c.queue)
		return
	}
	var merged stream.Want
	for _, s := range d.subscriptions {
		merged = merged.Merge(s.wants[slices.IndexFunc(s.wants, func(want stream.Want) bool { return want.Queue == c.queue })])
	}
	merged.Queue, merged.Namespace = c.queue, c.namespace
	f.follower.Want(merged)
}

// Readings returns a reading for each queue, those from Prometheus last, and the stream's epoch. A queue
// that is reserved for other namespaces, or is past this one's share, gives only a Problem.
func (s *Subscription) Readings() (readings []reading.Reading, epoch int64) {
	s.feed.mu.Lock()
	defer s.feed.mu.Unlock()
	readings = make([]reading.Reading, len(s.wants)+len(s.queried))
	for i, want := range s.wants {
		readings[i], epoch = s.feed.follower.Reading(want.Queue)
		switch {
		case !s.feed.demandFor(claim{s.namespace, want.Queue}).granted:
			readings[i] = reading.Reading{Queue: want.Queue, Problem: reading.Problem{
				Reason:  reading.ReasonTooManyQueues,
				Message: fmt.Sprintf("namespace %s has used its share of the %d queues that one scaler follows", s.namespace, s.feed.shares.limit),
				Remedy:  "name fewer queues, or give the namespace a release of its own",
			}}
		case !readings[i].Serves(s.namespace):
			readings[i] = reading.Reading{Queue: want.Queue, Problem: reading.Problem{
				Reason:  reading.ReasonNamespaceDenied,
				Message: fmt.Sprintf("namespace %s may not use it", s.namespace),
				Remedy:  "add the namespace to the queue's or broker's _NAMESPACES setting",
			}}
			if host, _, _ := strings.Cut(want.Queue, "/"); strings.Contains(host, "@") {
				readings[i].Problem.Remedy = "the broker's _VHOSTS setting must allow the virtual host for the namespace, and its _NAMESPACES the namespace"
			}
		case readings[i].Problem.Reason == reading.ReasonNamespaceDenied:
			// That refusal was another namespace's, and a read for this one is on its way.
			readings[i].Problem = reading.Problem{Reason: reading.ReasonPending, Message: "the first read has not finished"}
		}
	}
	for i, q := range s.queried {
		readings[len(s.wants)+i] = q.Reading()
	}
	return readings, epoch
}
