package postgres

import (
	"context"

	"github.com/weirscale/weir/exporter/internal/source"
	"github.com/weirscale/weir/shared/reading"
)

type database struct {
	connector
	// The state of a queue is whether it has ever had a row.
	source.PerQueue[bool]
	meter   *source.Meter
	conn    source.Redialer[connection]
	results source.Pacer[*result]
}

func (c connector) Open(services source.Services) source.Source {
	d := &database{connector: c, meter: services.Meter}
	d.conn.Dial, d.results.Run = c.dial, d.run
	return d
}

func (d *database) Close() { d.conn.Close() }

func (d *database) run(ctx context.Context) (*result, error) {
	if err := d.meter.Spend(ctx, "query"); err != nil {
		return nil, err
	}
	conn, err := d.conn.Get(ctx)
	if err != nil {
		return nil, explain(err)
	}
	rows, err := conn.query(ctx, d.query)
	return rows, explain(err)
}

func (d *database) Read(ctx context.Context, queue source.Request) (sample source.Sample, err error) {
	d.ReadBatch(ctx, []source.Request{queue}, func(_ string, got source.Sample, failure error) { sample, err = got, failure })
	return sample, err
}

func (d *database) ReadBatch(ctx context.Context, queues []source.Request, report source.Report) {
	rows, cycle, failure := d.results.Get(ctx)
	for _, queue := range queues {
		sample, err := source.Sample{}, failure
		if err == nil {
			sample, err = d.sample(rows, queue.ID)
		}
		if sample.Cycle = cycle; cycle > reading.StaleAfter(0) {
			sample.AddNote("the query takes over a second, so Weir runs it seldom and reacts late; an index would help")
		}
		report(queue.ID, sample, err)
	}
}

func (d *database) sample(rows *result, name string) (source.Sample, error) {
	found, listed := rows.queues[name]
	seen := d.State(name)
	*seen = *seen || listed
	switch named := rows.has(queueColumn); {
	case named && name == "":
		return source.Sample{}, failed("add ?queue=NAME to the URL", "the query has a queue column, and the URL names no queue")
	case !named && name != "":
		return source.Sample{}, failed("add that column, or name no queue", "the query has no queue column to find %q in", source.Quote(name))
	case listed:
		return found.Sample, found.err
	case !named:
		return source.Sample{}, failed("have it return one row, as count(*) does", "the query returned no row")
	}
	// A group by gives an empty queue no row.
	sample := rows.empty()
	if !*seen {
		sample.Note = "queue " + source.Quote(name) + " has had no row yet, and counts as empty; if it should have jobs, check its name"
	}
	return sample, nil
}

func (d *database) Ping(ctx context.Context) error {
	return d.Discover(ctx, source.Pattern{}, nil)
}

func (d *database) Discover(ctx context.Context, pattern source.Pattern, found func(string, source.Queue)) error {
	rows, _, err := d.results.Get(ctx)
	if err != nil {
		return err
	}
	if !rows.has(queueColumn) {
		return failed("add that column", "a broker's query has no queue column")
	}
	for name := range rows.queues {
		if pattern.Match(name) {
			found(name, source.Queue{ID: name})
		}
	}
	return nil
}
