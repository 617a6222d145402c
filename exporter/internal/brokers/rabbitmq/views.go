package rabbitmq

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/weirscale/weir/exporter/internal/source"
	"github.com/weirscale/weir/shared/reading"
)

// view is one of the management API's two ways to describe a queue.
type view int

const (
	// totals has only the backlog. It is live for a classic queue, and works with the collector off.
	totals view = iota
	// stats has consumers, counters and policies, 5 to 10 s late.
	stats
)

var views = [...]struct{ call, query string }{
	totals: {"totals", "disable_stats=true&enable_queue_totals=true&columns=" + commonColumns + ",messages_unacknowledged"},
	stats: {"stats", "columns=" + commonColumns + ",consumers,head_message_timestamp,messages_delayed," +
		"message_stats.publish,message_stats.deliver_get,message_stats.ack,message_stats.deliver_no_ack,message_stats.get_no_ack,message_stats.redeliver"},
}

const commonColumns = "name,type,state,auto_delete,messages_ready,arguments,effective_policy_definition"

// entry is a queue in either view. What a view lacks stays unknown.
type entry struct {
	Name          string `json:"name"`
	Type          string `json:"type"`
	State         string `json:"state"`
	AutoDelete    bool   `json:"auto_delete"`
	Ready         count  `json:"messages_ready"`
	Unacked       count  `json:"messages_unacknowledged"`
	Delayed       count  `json:"messages_delayed"`
	Consumers     count  `json:"consumers"`
	HeadTimestamp count  `json:"head_message_timestamp"`
	Arguments     object[struct {
		Expires      json.RawMessage `json:"x-expires"`
		MaxLength    count           `json:"x-max-length"`
		SingleActive json.RawMessage `json:"x-single-active-consumer"`
	}] `json:"arguments"`
	Policy object[struct {
		Expires   json.RawMessage `json:"expires"`
		MaxLength count           `json:"max-length"`
	}] `json:"effective_policy_definition"`
	Counters object[messageStats] `json:"message_stats"`
}

func (e *entry) expires() bool {
	return e.Arguments.value.Expires != nil || e.Policy.value.Expires != nil
}

// snapshot is the latest that one view said about a queue.
type snapshot struct {
	entry
	// err is why there is no entry; errAbsent if the view left the queue out.
	err error
	// at is when the request for it began, and asked when the latest one did.
	at, asked time.Time
}

const (
	// listedPerGet is about how many queues the broker lists for the cost of one GET.
	listedPerGet = 8
	// maxRechecks bounds the GETs for queues that a listing has lost.
	maxRechecks = 16
	// After a listing fails, batches of up to smallBatch queues are read one by one for listPause.
	smallBatch = 64
	listPause  = 5 * time.Minute
)

// refresh brings one view of the queues up to date, by a listing or one by one, whichever is cheaper.
func (s *managed) refresh(ctx context.Context, v view, queues []*queue) {
	if s.worthListing(v, queues) {
		queues = s.listInTurn(ctx, v, queues)
	}
	source.Each(queues, httpWidth, time.Second, func(q *queue) {
		got := snapshot{at: time.Now()}
		got.entry, got.err = s.getOne(ctx, v, q.name)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.store(q, v, got)
	})
}

func (s *managed) getOne(ctx context.Context, v view, name string) (e entry, err error) {
	call, path := "queue."+views[v].call, "queues/"+s.api.vhostPath()
	if v == stats || !s.ignoresTotals.Load() {
		if err = s.api.get(ctx, call, path+"/"+url.PathEscape(name)+"?"+views[v].query, &e); err == nil && e.Name != name {
			err = s.api.notTheAPI()
		}
		if v == stats || err != nil || e.Ready.IsKnown() || isDown(e.State) {
			return e, err
		}
	}
	found := errAbsent
	query := views[v].query + "&use_regex=true&name=" + url.QueryEscape("^"+regexp.QuoteMeta(name)+"$")
	err = list(ctx, s.api, call, path, query, func(entries []entry) {
		if at := slices.IndexFunc(entries, func(e entry) bool { return e.Name == name }); at >= 0 {
			e, found = entries[at], nil
		}
	})
	if e.Ready.IsKnown() {
		s.ignoresTotals.Store(true)
	}
	return e, cmp.Or(err, found)
}

func (s *managed) worthListing(v view, queues []*queue) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	paused := len(queues) <= smallBatch && time.Now().Before(s.listAfter[v])
	return !paused && len(queues) > 2 && len(queues)*listedPerGet >= s.listed
}

// listInTurn runs one listing of a view at a time, and lets it serve all who
// waited. Otherwise queues that are added in quick batches would each start one.
// It returns the queues that are left to read one by one.
func (s *managed) listInTurn(ctx context.Context, v view, queues []*queue) []*queue {
	asked := time.Now()
	s.listing[v].Lock()
	defer s.listing[v].Unlock()
	s.mu.Lock()
	queues = slices.DeleteFunc(queues, func(q *queue) bool { return q.views[v].at.After(asked) })
	s.mu.Unlock()
	if !s.worthListing(v, queues) {
		return queues
	}
	return s.refreshAll(ctx, v, queues)
}

// refreshAll lists the virtual host. It returns the queues that have just gone
// from the listing, since a deletion between two pages makes it skip one,
// or those of a small batch that a failed listing did not reach.
func (s *managed) refreshAll(ctx context.Context, v view, queues []*queue) (recheck []*queue) {
	began, listed, delays := time.Now(), 0, map[string]entry{}
	err := list(ctx, s.api, "queues."+views[v].call, "queues/"+s.api.vhostPath(), views[v].query, func(entries []entry) {
		listed += len(entries)
		s.mu.Lock()
		defer s.mu.Unlock()
		for i := range entries {
			if q := s.queues[entries[i].Name]; q != nil {
				s.store(q, v, snapshot{entry: entries[i], at: began})
			}
			if strings.HasSuffix(entries[i].Name, delaySuffix) {
				delays[entries[i].Name] = entries[i]
			}
		}
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	fallBack := err != nil && getsMayWork(err)
	if fallBack {
		s.listAfter[v] = time.Now().Add(listPause)
	}
	if err == nil && v == totals {
		s.storeDelays(delays, began)
	}
	if err == nil {
		s.listed, s.listAfter[v], err = listed, time.Time{}, errAbsent
	}
	for _, q := range queues {
		switch before := &q.views[v]; {
		case !before.at.Before(began):
		case fallBack && len(queues) <= smallBatch,
			errors.Is(err, errAbsent) && before.Name != "" && listed >= pageSize && len(recheck) < maxRechecks:
			recheck = append(recheck, q)
		default:
			s.store(q, v, snapshot{err: err, at: began})
		}
	}
	return recheck
}

// getsMayWork is false for a listing's error that a request for one queue would meet too.
func getsMayWork(err error) bool {
	problem, _ := errors.AsType[reading.Problem](err)
	return problem.Reason != reading.ReasonDenied && problem.Reason != reading.ReasonThrottled && problem.Reason != reading.ReasonNotFound
}

func (s *managed) store(q *queue, v view, got snapshot) {
	if got.at.Before(q.views[v].at) {
		return
	}
	got.asked = got.at
	q.views[v] = got
	switch {
	case v == stats:
		s.collecting = s.collecting || got.Ready.IsKnown()
	case !got.Ready.IsKnown():
		q.countedSince = time.Time{}
	case q.countedSince.IsZero():
		q.countedSince = got.at
	}
}
