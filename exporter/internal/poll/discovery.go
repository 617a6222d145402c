package poll

import (
	"cmp"
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/weirscale/weir/exporter/internal/config"
	"github.com/weirscale/weir/exporter/internal/source"
	"github.com/weirscale/weir/shared/reading"
)

const (
	// pollsPerDiscovery is how many poll intervals pass between two searches for queues.
	pollsPerDiscovery = 5
	// A search ends after longestSearch, or once maxDropped more queues match than can be exported.
	longestSearch = 30 * time.Minute
	maxDropped    = 100_000
)

var errTooManyMatches = source.Fail(reading.ReasonTooManyQueues, "narrow _DISCOVER",
	"over %d more queues match than _DISCOVER_LIMIT allows", maxDropped)

// Discovery is how the last search of a broker went.
type Discovery struct {
	Broker string
	System reading.System
	// Problem is empty if it worked.
	Problem reading.Problem
	// Queues are exported, and Dropped are over the limit.
	Queues, Dropped int
}

// discovery holds the queues that one WEIR_BROKER_ entry has found.
type discovery struct {
	Discovery
	found map[string]source.Queue // by the broker's own name for each
	// missed are those in found that go if the next search does not see them.
	missed   map[string]source.Queue
	searched bool
	stop     context.CancelFunc
}

// Discoveries returns the brokers that have been searched, by name.
func (p *Poller) Discoveries() []Discovery {
	p.mu.Lock()
	defer p.mu.Unlock()
	var all []Discovery
	for _, d := range p.discoveries {
		if d.searched {
			d.Queues = len(d.found)
			all = append(all, d.Discovery)
		}
	}
	slices.SortFunc(all, func(a, b Discovery) int { return cmp.Compare(a.Broker, b.Broker) })
	return all
}

// restartDiscoveries searches with the current settings. What was found stays until then.
func (p *Poller) restartDiscoveries() {
	before := p.discoveries
	p.discoveries = map[string]*discovery{}
	for _, d := range before {
		d.stop()
	}
	for name, entry := range p.named {
		if entry.Discover.Text == "" {
			continue
		}
		d := cmp.Or(before[name], &discovery{})
		d.missed = maps.Clone(d.found) // What new settings leave out goes at once.
		d.Broker, d.System = name, entry.Driver.System
		ctx, stop := context.WithCancel(p.ctx)
		d.stop, p.discoveries[name] = stop, d
		b := p.brokers[entry.Connector]
		p.running.Go(func() { p.keepDiscovering(ctx, d, entry, b) })
	}
}

func (p *Poller) keepDiscovering(ctx context.Context, d *discovery, entry *config.Entry, b *broker) {
	for pause, backoff := time.Duration(0), time.Second; source.Sleep(ctx, pause); {
		found, err := Search(ctx, b.source, entry)
		foundNothing := err != nil && len(found) == 0
		p.mu.Lock()
		if ctx.Err() != nil {
			p.mu.Unlock()
			return
		}
		before, first := d.Discovery, !d.searched
		p.updateDiscovery(d, entry, found, err)
		after, period := d.Discovery, max(time.Second, pollsPerDiscovery*b.restPeriod(entry.Interval))
		p.mu.Unlock()
		p.logDiscovery(entry, before, after, first)

		if foundNothing {
			period, backoff = backoff, min(2*backoff, maxBackoff)
		} else {
			backoff = time.Second
		}
		pause = time.Duration(float64(period) * (1 - jitter*rand.Float64())) //nolint:gosec // Jitter needs no secrecy.
	}
}

// Search returns a broker's queues that match its glob. With an error, they may be only some.
func Search(ctx context.Context, from *source.Client, entry *config.Entry) (map[string]source.Queue, error) {
	found := map[string]source.Queue{}
	ctx, stop := context.WithTimeout(ctx, longestSearch)
	defer stop()
	full := false
	err := from.Discover(ctx, entry.Discover, func(name string, queue source.Queue) {
		if full = len(found)-maxDropped >= entry.DiscoverLimit; full {
			stop()
		} else if _, err := entry.Connector.Locate(name); err == nil {
			found[name] = queue
		}
	})
	if full {
		return found, errTooManyMatches
	}
	return found, err
}

// Limit cuts found down to limit and returns how many it dropped. Those in kept
// go last, so that a new queue never takes the place of one being exported.
func Limit(found, kept map[string]source.Queue, limit int) (dropped int) {
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(found))) {
		if _, keep := kept[name]; !keep && len(found) > limit {
			delete(found, name)
			dropped++
		}
	}
	return dropped
}

func (p *Poller) updateDiscovery(d *discovery, entry *config.Entry, found map[string]source.Queue, err error) {
	before := d.found
	d.Problem, d.searched = source.AsProblem(err, entry.Connector.Address()), true
	if err != nil {
		// A queue that could not be listed has not gone.
		maps.Copy(found, before)
	} else {
		d.keepFirstMisses(found)
	}
	if dropped := Limit(found, before, entry.DiscoverLimit); err == nil || dropped > 0 {
		d.Dropped = dropped
	}
	d.found, d.Queues = found, len(found)
	either := maps.Clone(found)
	maps.Copy(either, before)
	for name := range either {
		if before[name] != found[name] {
			p.syncQueue(d.Broker + "/" + name)
		}
	}
}

// keepFirstMisses adds to found the queues that only this search has missed,
// since a deletion between two pages makes a listing skip one that is still there.
func (d *discovery) keepFirstMisses(found map[string]source.Queue) {
	missed := map[string]source.Queue{}
	for name, queue := range d.found {
		_, seen := found[name]
		if _, again := d.missed[name]; !seen && !again {
			found[name], missed[name] = queue, queue
		}
	}
	d.missed = missed
}

func (p *Poller) logDiscovery(entry *config.Entry, before, after Discovery, first bool) {
	log := p.Log.With("broker", entry.Name, "pattern", entry.Discover.Text)
	switch {
	case after.Problem.Reason != "":
		if after.Problem != before.Problem {
			log.Warn("discovery failed", "reason", after.Problem.Reason, "cause", after.Problem.Message, "remedy", after.Problem.Remedy)
		}
	case !first && after == before:
	case after.Queues == 0:
		log.Warn("the discovery pattern matches no queue")
	case after.Dropped > 0:
		log.Warn("discovery found more queues than its limit; narrow _DISCOVER or raise _DISCOVER_LIMIT",
			"queues", after.Queues, "dropped", after.Dropped)
	default:
		log.Info("discovered queues", "queues", after.Queues)
	}
}

// undiscover forgets a discovered queue that the broker says is gone, ahead of the next search.
func (p *Poller) undiscover(e *export) {
	if d := p.discoveries[e.entry.Name]; d != nil && parseName(e.name).host == d.Broker {
		delete(d.found, e.name[len(d.Broker)+1:])
		if !e.wanted {
			p.syncQueue(e.name)
		}
	}
}
