//go:build frameworks

package queues

import (
	"context"
	"log/slog"

	"github.com/riverqueue/river"

	"github.com/weirscale/weir/e2e/internal/job"
	"github.com/weirscale/weir/e2e/internal/riverjob"
)

// OnRiver makes River's tables, and publishes through its own client.
func OnRiver(ctx context.Context, url, name string) (*Queue, error) {
	client, err := riverjob.Open(ctx, url, name, 1, slog.New(slog.DiscardHandler))
	if err != nil {
		return nil, err
	}
	return &Queue{Name: name, close: client.Pool.Close, send: func(ctx context.Context, body []byte) error {
		j, err := job.Parse(body)
		if err == nil {
			_, err = client.Insert(ctx, riverjob.Args{Job: j}, &river.InsertOpts{Queue: name})
		}
		return err
	}}, client.Migrate(ctx)
}
