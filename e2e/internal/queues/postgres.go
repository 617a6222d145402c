package queues

import (
	"context"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/weirscale/weir/internal/lab/pglab"
)

const jobCounts = `select queue, count(*) filter (where held_until <= now()) as ready, count(*) filter (where held_until > now()) as in_flight
	from jobs group by 1`

// OnPostgres uses the rows of one table of jobs that have this name.
func OnPostgres(server *pglab.Server, name string) (*Queue, error) {
	url := server.URL(pglab.Admin)
	_, err := server.Query(pglab.Admin, "create table if not exists jobs (id bigserial primary key, queue text, body text, held_until timestamptz default now())")
	return &Queue{Name: name, URL: url + "&queue=" + name, settings: []string{"QUERY=" + jobCounts}, close: func() {}, send: func(ctx context.Context, body []byte) error {
		conn, err := pgconn.Connect(ctx, url)
		if err != nil {
			return err
		}
		defer func() { _ = conn.Close(ctx) }()
		return conn.ExecParams(ctx, "insert into jobs (queue, body) values ($1, $2)", [][]byte{[]byte(name), body}, nil, nil, nil).Read().Err
	}}, err
}
