//go:build frameworks

// Package riverjob runs the jobs of package job on River.
package riverjob

import (
	"context"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"

	"github.com/weirscale/weir/e2e/internal/job"
)

// Args is a job as River stores it.
type Args struct{ job.Job }

// Kind names the job to River.
func (Args) Kind() string { return "work" }

// Client adds jobs, and works on them once it is started.
type Client struct {
	*river.Client[pgx.Tx]
	Pool *pgxpool.Pool
}

// Open returns a client of one queue. It is on River's defaults, but for a timeout that the longest job fits in.
func Open(ctx context.Context, url, queue string, concurrency int, log *slog.Logger) (Client, error) {
	pool, err := pgxpool.New(ctx, url)
	if err != nil {
		return Client{}, err
	}
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(ctx context.Context, j *river.Job[Args]) error {
		log.Info(job.Started, "id", j.Args.ID, "waited", time.Since(j.Args.Sent))
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(j.Args.Takes):
			log.Info(job.Finished, "id", j.Args.ID)
			return nil
		}
	}))
	client, err := river.NewClient(riverpgxv5.New(pool), &river.Config{
		Queues: map[string]river.QueueConfig{queue: {MaxWorkers: concurrency}}, Workers: workers, JobTimeout: 5 * time.Minute,
	})
	return Client{client, pool}, err
}

// Migrate makes River's tables.
func (c Client) Migrate(ctx context.Context) error {
	migrator, err := rivermigrate.New(riverpgxv5.New(c.Pool), nil)
	if err == nil {
		_, err = migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
	}
	return err
}
