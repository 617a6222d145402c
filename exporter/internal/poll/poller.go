// Package poll decides which queues to read and when, and keeps their latest readings.
package poll

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/weirscale/weir/exporter/internal/config"
	"github.com/weirscale/weir/exporter/internal/source"
	"github.com/weirscale/weir/shared/reading"
	"github.com/weirscale/weir/shared/settings"
	"github.com/weirscale/weir/shared/stream"
)

// Sink takes readings. Its methods must not block or call the Poller.
type Sink interface {
	Publish(reading.Reading)
	Remove(queue string)
}

// Options are what a Poller needs.
type Options struct {
	Sink Sink
	// CountRequest is called for every request to a broker.
	CountRequest func(broker string, system reading.System, call string)
	Log          *slog.Logger
}

// Poller reads the queues that are configured, discovered or wanted by a scaler.
type Poller struct {
	Options
	ctx     context.Context //nolint:containedctx // Brokers come and go for as long as it lasts.
	stop    context.CancelFunc
	running sync.WaitGroup

	// mu guards the fields below and all that they point to. It is never held during I/O.
	mu     sync.Mutex
	queues map[string]*config.Entry // by name
	named  map[string]*config.Entry // the WEIR_BROKER_ entries, by name
	wants  map[string][]stream.Want
	// heavy are the namespaces that want more than lightQueues.
	heavy map[string]bool
	// vhosts are the BROKER@VHOST that each namespace may have a connection to.
	vhosts  map[string][]string
	brokers map[source.Connector]*broker
	// started counts the brokers that there have been.
	started int64
	exports map[string]*export
	// discoveries are by the name of their broker.
	discoveries map[string]*discovery
	// ranAt is when the process was last seen to run, and resumedAt when it last did so after a pause.
	ranAt, resumedAt time.Time
}

// Start returns a Poller with nothing to read yet.
func Start(ctx context.Context, options Options) *Poller {
	p := &Poller{Options: options, brokers: map[source.Connector]*broker{}, exports: map[string]*export{}}
	p.ctx, p.stop = context.WithCancel(ctx)
	p.running.Go(p.expireReadings)
	return p
}

// Stop ends every read and closes every connection.
func (p *Poller) Stop() {
	p.mu.Lock()
	p.stop()
	p.mu.Unlock()
	p.running.Wait()
}

// Configure sets the queues and brokers. A name that stays keeps its reading and its
// counters. The caller must not change entries afterwards.
func (p *Poller) Configure(entries []config.Entry) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ctx.Err() != nil {
		return
	}
	p.queues, p.named = map[string]*config.Entry{}, map[string]*config.Entry{}
	for i, entry := range entries {
		if entry.Kind == settings.Broker {
			p.named[entry.Name] = &entries[i]
		} else {
			p.queues[entry.Name] = &entries[i]
		}
	}
	sharing := config.ByConnector(entries)
	for connector, b := range p.brokers {
		if sharing[connector] == nil || b.onDemand {
			b.stop()
			delete(p.brokers, connector)
		}
	}
	for connector, users := range sharing {
		if p.brokers[connector] == nil {
			p.brokers[connector] = p.startBroker(users)
		}
	}
	p.restartDiscoveries()
	names := slices.AppendSeq(slices.Collect(maps.Keys(p.exports)), maps.Keys(p.queues))
	for _, name := range slices.AppendSeq(names, maps.Keys(p.wants)) {
		p.syncQueue(name)
	}
}

// Want sets what the scalers need.
func (p *Poller) Want(wants []stream.Want) {
	p.mu.Lock()
	defer p.mu.Unlock()
	before, wasHeavy, counts := p.wants, p.heavy, map[string]int{}
	p.wants, p.heavy = make(map[string][]stream.Want, len(wants)), map[string]bool{}
	for _, want := range wants {
		p.wants[want.Queue] = append(p.wants[want.Queue], want)
		if counts[want.Namespace]++; counts[want.Namespace] > lightQueues {
			p.heavy[want.Namespace] = true
		}
	}
	vhosts := p.grantVhosts()
	reclassed := !maps.Equal(wasHeavy, p.heavy) || !maps.EqualFunc(vhosts, p.vhosts, slices.Equal)
	p.vhosts = vhosts
	defer p.stopUnused()
	for name, wants := range p.wants {
		if reclassed || !slices.Equal(before[name], wants) {
			p.syncQueue(name)
		}
	}
	for name := range before {
		if _, wanted := p.wants[name]; !wanted {
			p.syncQueue(name)
		}
	}
}

// syncQueue starts, changes or stops the reading of one name, to match what is asked for now.
func (p *Poller) syncQueue(name string) {
	at := parseName(name)
	entry := p.entryOf(at)
	need := p.needOf(name, at, entry)
	connector, queue, err := p.resolve(at, entry, need)
	e := p.exports[name]
	if connector == nil || err != nil {
		if e != nil {
			e.detach()
			delete(p.exports, name)
		}
		switch {
		case need.wanted:
			p.Sink.Publish(reading.Reading{Queue: name, Namespaces: need.namespaces, Problem: source.AsProblem(err, name)})
		case len(p.wants[name]) > 0:
			p.Sink.Publish(reading.Reading{Queue: name, Namespaces: need.namespaces, Problem: errReserved})
		default:
			p.Sink.Remove(name)
		}
		return
	}
	if e == nil {
		e = newExport(name)
		p.exports[name] = e
	}
	if p.brokers[connector] == nil {
		borrowed := *entry
		borrowed.Connector = connector
		p.brokers[connector] = p.startBroker([]*config.Entry{&borrowed})
		p.brokers[connector].onDemand = true
	}
	e.entry, e.need = entry, need
	e.attach(p.brokers[connector], queue)
}

// stopUnused ends the connections to virtual hosts that nobody names any more.
func (p *Poller) stopUnused() {
	for connector, b := range p.brokers {
		if b.onDemand && len(b.groups) == 0 {
			b.stop()
			delete(p.brokers, connector)
		}
	}
}

// State is one exported queue, as a scrape sees it.
type State struct {
	reading.Reading
	// LastSuccess is zero if the queue has never been read.
	LastSuccess time.Time
	Waits       Waits
}

// States returns every exported queue, by name.
func (p *Poller) States() []State {
	p.mu.Lock()
	exports := slices.Collect(maps.Values(p.exports))
	p.mu.Unlock()
	slices.SortFunc(exports, func(a, b *export) int { return cmp.Compare(a.name, b.name) })
	states := make([]State, len(exports))
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, e := range exports {
		states[i] = e.State
	}
	return states
}

// expireReadings withdraws each reading that has grown old, whatever its broker is doing.
func (p *Poller) expireReadings() {
	for source.Sleep(p.ctx, 500*time.Millisecond) {
		now := time.Now()
		p.mu.Lock()
		p.noteRunning(now)
		for _, e := range p.exports {
			e.expire(now)
		}
		p.mu.Unlock()
	}
}

func (p *Poller) noteRunning(now time.Time) {
	if now.Sub(p.ranAt) > shortestGap {
		p.resumedAt = now
	}
	p.ranAt = now
}
