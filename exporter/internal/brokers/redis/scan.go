package redis

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/weirscale/weir/exporter/internal/source"
	"github.com/weirscale/weir/shared/reading"
)

// scanRest times as long as a page took passes before the next, so that a large database is not kept busy.
const scanRest = 10

var globEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`)

// scan calls found with what lies between before and after in each key of a type. That starts with prefix.
func (r *reader) scan(ctx context.Context, kind, before, prefix, after string, found func(string)) error {
	l, err := r.counts.Get(ctx)
	if err != nil {
		return err
	}
	match := globEscaper.Replace(before+prefix) + "*" + after
	for _, client := range l.client.Nodes() {
		node := &link{client: client, timeout: requestTimeout}
		for cursor := "0"; ; {
			if err := r.Meter.Spend(ctx, "scan"); err != nil {
				return err
			}
			began := time.Now()
			page, failure := node.send(ctx, keyless("SCAN", cursor, "MATCH", match, "COUNT", "1000", "TYPE", kind))
			if failure != nil {
				err = errors.Join(err, explain(failure)) // The other nodes are still searched.
				break
			}
			for _, key := range (reply{page[0]}).at(1).texts() {
				found(strings.TrimSuffix(strings.TrimPrefix(key, before), after))
			}
			if cursor = (reply{page[0]}).at(0).text(); cursor == "0" || !source.Sleep(ctx, scanRest*time.Since(began)) {
				break
			}
		}
	}
	return errors.Join(err, ctx.Err())
}

// maxDiscoveredMembers bounds a set of queues or bindings.
const maxDiscoveredMembers = 20_000

// members returns the members of a set, unless there are more than limit.
func (r *reader) members(ctx context.Context, call, key string, limit int64) ([]string, error) {
	if err := r.checkMembers(ctx, call, key, limit); err != nil {
		return nil, err
	}
	replies, err := r.ask(ctx, call, keyed("SMEMBERS", key))
	if err != nil {
		return nil, err
	}
	return replies[0].texts(), nil
}

// tooManyError says that a key is too large to list.
type tooManyError struct{ reading.Problem }

func (e tooManyError) Unwrap() error { return e.Problem }

func tooMany(err error) bool { return errors.As(err, new(tooManyError)) }

// checkMembers fails only for a set that is known to be too large. Other faults show in the request that follows.
func (r *reader) checkMembers(ctx context.Context, call, key string, limit int64) error {
	replies, err := r.ask(ctx, call, keyed("SCARD", key))
	switch {
	case err != nil || replies[0].count() == 0:
		return nil
	case replies[0].count() > limit:
		return tooManyError{source.Fail(reading.ReasonUnsupported, "remove the members that have departed, or split the database",
			"set %s has over %d members, the most that Weir lists", source.Quote(key), limit)}
	}
	return r.checkBytes(ctx, call, key)
}

// checkBytes fails for a key of names or IDs that is known to be too large to list. The caller
// has bounded their number, since the server goes through them all to tell.
func (r *reader) checkBytes(ctx context.Context, call string, keys ...string) error {
	for _, key := range keys {
		if replies, err := r.ask(ctx, call, measure(key)); err == nil && replies[0].count() > maxPayloadBytes {
			return tooManyError{source.Fail(reading.ReasonUnsupported, "use shorter names and job IDs",
				"key %s is over %d MiB, the most that Weir lists", source.Quote(key), maxPayloadBytes>>20)}
		}
	}
	return nil
}

// listMembers calls found with each member of a set, less a prefix.
func (r *reader) listMembers(ctx context.Context, key, prefix string, found func(string)) error {
	members, err := r.members(ctx, "scan", key, maxDiscoveredMembers)
	for _, member := range members {
		found(strings.TrimPrefix(member, prefix))
	}
	return err
}
