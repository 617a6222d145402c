package main

import (
	"context"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// postgresConsumer works on the table of queues.OnPostgres. A job is held for 10 s at a time.
type postgresConsumer struct {
	queue string
	mu    sync.Mutex
	conn  *pgconn.PgConn
}

func dialPostgres(ctx context.Context, c config) (consumer, error) {
	address := *c.queue
	query := address.Query()
	queue := query.Get("queue")
	query.Del("queue")
	address.RawQuery = query.Encode()
	conn, err := pgconn.Connect(ctx, address.String())
	return &postgresConsumer{queue: queue, conn: conn}, err
}

func (p *postgresConsumer) run(sql string, parameter []byte) *pgconn.Result {
	p.mu.Lock()
	defer p.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	return p.conn.ExecParams(ctx, sql, [][]byte{parameter}, nil, nil, nil).Read()
}

func (p *postgresConsumer) next(context.Context) (*message, error) {
	const hold = "update jobs set held_until = now() + interval '10s' where id = "
	taken := p.run(hold+"(select id from jobs where queue = $1 and held_until <= now() order by id limit 1 for update skip locked) returning id, body", []byte(p.queue))
	if taken.Err != nil || len(taken.Rows) == 0 {
		time.Sleep(200 * time.Millisecond)
		return nil, taken.Err
	}
	onJob := func(sql string) func() error { return func() error { return p.run(sql, taken.Rows[0][0]).Err } }
	return &message{
		body: taken.Rows[0][1], ack: onJob("delete from jobs where id = $1"),
		release: onJob("update jobs set held_until = now() where id = $1"), extend: onJob(hold + "$1"),
	}, nil
}

func (p *postgresConsumer) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	_ = p.conn.Close(context.Background())
}
