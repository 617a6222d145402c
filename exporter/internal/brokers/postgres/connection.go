package postgres

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/weirscale/weir/exporter/internal/source"
	"github.com/weirscale/weir/shared/reading"
)

const (
	connectTimeout = 5 * time.Second
	// queryTimeout is longer than the statement_timeout below, so that the server is the one to end a slow query.
	queryTimeout = 7 * time.Second
	maxRowBytes  = 64 << 10
)

// limits hold for one transaction, so they reach nobody else behind a pooler.
// Without row_security a policy that would hide rows is an error.
const limits = `select set_config('statement_timeout', '5s', true), set_config('lock_timeout', '1s', true), set_config('row_security', 'off', true),
	set_config('max_parallel_workers_per_gather', '0', true), set_config('datestyle', 'ISO', true)`

// isCurrent is true on a primary. A replica must have replayed a fresh transaction, or else all
// that its primary told of, which that does every 30 s by default. Only pg_read_all_stats shows the second.
const isCurrent = `select case when not pg_is_in_recovery() then true
	when pg_last_xact_replay_timestamp() > now() - interval '5s' then true
	else exists (select from pg_stat_wal_receiver where status = 'streaming'
		and last_msg_receipt_time > now() - interval '35s' and latest_end_lsn <= pg_last_wal_replay_lsn()) end`

var errReplicaLags = source.Fail(reading.ReasonUnavailable, "read the primary, or grant pg_read_all_stats so that a quiet replica can show that it is current",
	"the server is a replica that may be over 5 s behind")

type connection struct{ *pgconn.PgConn }

func (c connector) dial(ctx context.Context) (connection, error) {
	config, err := c.config()
	if err != nil {
		return connection{}, err
	}
	conn, err := pgconn.ConnectConfig(ctx, config)
	return connection{conn}, err
}

func (c connection) Lost() bool { return c.IsClosed() }

func (c connection) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = c.PgConn.Close(ctx) // The socket is closed either way.
}

// query sends a whole transaction at once, with no named statement, as poolers need.
// In this form the server refuses a text that holds several statements.
func (c connection) query(ctx context.Context, sql string) (rows *result, err error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	var batch pgconn.Batch
	statements := []string{"begin read only", limits, isCurrent, sql, "rollback"}
	const currentAt, ownAt = 2, 3
	for _, statement := range statements {
		batch.ExecParams(statement, nil, nil, nil, nil)
	}
	results := c.ExecBatch(ctx, &batch)
	current := false
	for i := 0; err == nil && results.NextResult(); i++ {
		reader := results.ResultReader()
		switch {
		case i == currentAt && reader.NextRow():
			current = string(reader.Values()[0]) == "t"
		case i == ownAt:
			rows, err = readResult(reader)
		}
		if errors.Is(err, errTooLarge) {
			// Reading to the end could take any time. The server stops once it cannot send.
			_ = c.Conn().Close()
		}
		if _, failure := reader.Close(); failure != nil && !errors.Is(err, errTooLarge) {
			err = failure
		}
	}
	if failure := results.Close(); err == nil {
		err = failure
	}
	// An error skips the rollback.
	if errors.Is(err, errTooLarge) || !c.IsClosed() && c.TxStatus() != 'I' && c.Exec(ctx, "rollback").Close() != nil {
		c.Close()
	}
	switch {
	case err != nil:
		return nil, err
	case !current:
		return nil, errReplicaLags
	case rows == nil:
		return nil, errNoColumns
	}
	return rows, nil
}

func failed(remedy, format string, args ...any) error {
	return source.Fail(reading.ReasonQueryFailed, remedy, format, args...)
}

// explain sorts the server's errors by remedy, and leaves the network's as they are.
func explain(err error) error {
	if errors.As(err, new(*pgproto3.ExceededMaxBodyLenErr)) {
		return errTooLarge
	}
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return err
	}
	fail := func(reason reading.Reason, remedy string) error {
		return source.Fail(reason, remedy, "PostgreSQL said: %s", source.Quote(refusal.Message))
	}
	switch code := refusal.Code; {
	case strings.HasPrefix(code, "28"):
		return fail(reading.ReasonDenied, "check the user, the password and pg_hba.conf")
	case code == "42501":
		return fail(reading.ReasonDenied, "grant SELECT on the columns that the query reads; under row security, read a view that the table's owner made")
	case code == "3D000":
		return fail(reading.ReasonNotFound, "check the database in the URL")
	case code == "57014":
		return fail(reading.ReasonQueryFailed, "make the query take under 5 s, as with an index on the unfinished jobs")
	case code == "25006":
		return fail(reading.ReasonQueryFailed, "use a query that only reads")
	case strings.HasPrefix(code, "42"), strings.HasPrefix(code, "0A"), code == "3F000":
		return fail(reading.ReasonQueryFailed, "correct _QUERY, which is one statement")
	case strings.HasPrefix(code, "08"), strings.HasPrefix(code, "53"), strings.HasPrefix(code, "55"), strings.HasPrefix(code, "57"), strings.HasPrefix(code, "40"):
		return fail(reading.ReasonUnavailable, "check the server's health, connections and locks")
	}
	// The text of any other error may quote a job.
	return failed("run _QUERY in psql to see why", "the query failed with SQLSTATE %s", source.Quote(refusal.Code))
}
