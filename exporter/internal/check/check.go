// Package check reads every configured queue once.
package check

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/weirscale/weir/exporter/internal/config"
	"github.com/weirscale/weir/exporter/internal/poll"
	"github.com/weirscale/weir/exporter/internal/source"
	"github.com/weirscale/weir/shared/reading"
	"github.com/weirscale/weir/shared/settings"
)

// unavailableFor is how long a queue may be unavailable, as one just made is, before it counts as failed.
const unavailableFor = 8 * time.Second

// Result is how the read of one queue went, or the contact with one broker.
type Result struct {
	// Kind is "queue" or "broker".
	Kind   string         `json:"kind"`
	Name   string         `json:"name"`
	System reading.System `json:"system"`
	OK     bool           `json:"ok"`
	reading.Measures
	Problem reading.Problem `json:"problem,omitzero"`
	Note    string          `json:"note,omitempty"`
	// Tip says what would spare the broker.
	Tip string `json:"tip,omitempty"`
}

// Report is every result, by name.
type Report struct {
	OK      bool     `json:"ok"`
	Results []Result `json:"results"`
}

// Run reads the brokers side by side.
func Run(ctx context.Context, entries []config.Entry) Report {
	byBroker := config.ByConnector(entries)
	checked := make(chan []Result)
	for _, users := range byBroker {
		go func() { checked <- checkBroker(ctx, users) }()
	}
	report := Report{Results: []Result{}}
	for range byBroker {
		report.Results = append(report.Results, <-checked...)
	}
	slices.SortFunc(report.Results, func(a, b Result) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind)) })
	report.OK = !slices.ContainsFunc(report.Results, func(r Result) bool { return !r.OK })
	return report
}

func checkBroker(ctx context.Context, users []*config.Entry) (results []Result) {
	first := users[0]
	meter := source.NewMeter(config.Budget(users), func(string) {})
	from := source.Open(ctx, first.Connector, meter, slog.New(slog.DiscardHandler), func(string) {})
	defer from.Close()
	tips := map[string]string{}
	for _, entry := range users {
		if price := entry.Driver.PushPrice; price != "" && !entry.InstantWake {
			tips[entry.Name] = "set _INSTANT_WAKE=true, " + source.PushSaving + "; " + price
		}
	}
	add := func(kind, name string, got answer) {
		problem := source.AsProblem(got.err, first.Connector.Address())
		if got.err != nil {
			got.Sample = source.Sample{}
		}
		if got.DeletedWhenUnused {
			got.AddNote("the broker deletes it once it is unused, so an autoscaler keeps one replica")
		}
		results = append(results, Result{kind, name, first.Driver.System, got.err == nil, got.Measures, problem, got.Note, tips[name]})
	}

	queues := map[string]source.Queue{} // by exported name
	for _, entry := range users {
		if entry.Kind == settings.Queue {
			queues[entry.Name] = entry.Queue
			continue
		}
		found, note, err := discoverOrPing(ctx, from, entry)
		add("broker", entry.Name, answer{source.Sample{Note: note}, err})
		for name, queue := range found {
			queues[entry.Name+"/"+name] = queue
		}
	}
	answers := readAll(ctx, from, queues)
	for name, queue := range queues {
		add("queue", name, answers[queue.ID])
	}
	return results
}

// discoverOrPing returns a broker's discovered queues. Without a pattern it only makes contact.
func discoverOrPing(ctx context.Context, from *source.Client, entry *config.Entry) (found map[string]source.Queue, note string, err error) {
	if entry.Discover.Text == "" {
		return nil, "", from.Ping(ctx)
	}
	found, err = poll.Search(ctx, from, entry)
	if dropped := poll.Limit(found, nil, entry.DiscoverLimit); dropped > 0 {
		note = strconv.Itoa(dropped) + " more queues match than _DISCOVER_LIMIT allows"
	} else if len(found) == 0 {
		note = "the discovery pattern " + entry.Discover.Text + " matches no queue"
	}
	return found, note, err
}

type answer struct {
	source.Sample
	err error
}

func readAll(ctx context.Context, from *source.Client, queues map[string]source.Queue) map[string]answer {
	left := map[string]source.Request{}
	for name, queue := range queues {
		request := left[queue.ID]
		if request.URL == "" {
			request.Queue = queue
		}
		request.Thorough, request.Named = true, request.Named || !strings.Contains(name, "/")
		left[queue.ID] = request
	}
	var mu sync.Mutex
	answers := map[string]answer{}
	deadline := time.Now().Add(unavailableFor)
	for pause := time.Duration(0); len(left) > 0 && source.Sleep(ctx, pause); pause = time.Second {
		from.Read(ctx, slices.Collect(maps.Values(left)), func(id string, sample source.Sample, err error) {
			mu.Lock()
			defer mu.Unlock()
			answers[id] = answer{sample, err}
			if source.AsProblem(err, "").Reason != reading.ReasonUnavailable || time.Now().After(deadline) {
				delete(left, id)
			}
		})
	}
	return answers
}
