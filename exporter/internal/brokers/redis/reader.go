package redis

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/valkey-io/valkey-go"

	"github.com/weirscale/weir/exporter/internal/source"
	"github.com/weirscale/weir/shared/reading"
)

// reader is what every layout reads through.
type reader struct {
	connector
	source.Services
	// Payloads come over a connection of their own, so that a large one holds up no count.
	counts, payloads source.Redialer[*link]
	// sentinels is nil without them.
	sentinels *sentinels
	tracked   tracker
	looks     lookQueue
	clients   cached[[]client]
}

func (r *reader) dial(ctx context.Context, invalidated func([]valkey.ValkeyMessage)) (*link, error) {
	to := endpoint{addresses: strings.Split(r.servers, ","), login: r.login, database: r.database, timeout: requestTimeout, invalidated: invalidated}
	var current func() bool
	if r.sentinels != nil {
		primary, err := r.sentinels.ask(ctx)
		if err != nil {
			return nil, err
		}
		to.addresses, to.single, current = []string{primary}, true, func() bool { return r.sentinels.vouchFor(primary) }
	}
	r.Meter.Count("connect")
	l, err := r.connect(to)
	if err != nil {
		return nil, explain(err)
	}
	l.current = current
	return l, nil
}

// ask pipelines commands that return no payload.
func (r *reader) ask(ctx context.Context, call string, commands ...command) ([]reply, error) {
	return r.send(ctx, &r.counts, call, commands)
}

func (r *reader) send(ctx context.Context, over *source.Redialer[*link], call string, commands []command) ([]reply, error) {
	if len(commands) == 0 {
		return nil, nil
	}
	if err := r.Meter.Spend(ctx, call); err != nil {
		return nil, err
	}
	return r.exchange(ctx, over, commands)
}

// exchange is send for a request that has been counted.
func (r *reader) exchange(ctx context.Context, over *source.Redialer[*link], commands []command) ([]reply, error) {
	l, err := over.Get(ctx)
	if err != nil {
		return nil, err
	}
	messages, err := l.send(ctx, commands...)
	return asReplies(messages), explain(err)
}

// snapshot runs a queue's commands as one transaction on a primary, since a job on
// its way from one key to another would otherwise be in neither count.
func (r *reader) snapshot(ctx context.Context, queue source.Request, t *transaction) error {
	l, err := r.counts.Get(ctx)
	if err != nil {
		return err
	}
	commands := []command{hello}
	if queue.Asleep && l.tracks {
		r.tracked.add(queue.ID, t.commands)
		commands = append(commands, keyless("CLIENT", "CACHING", "YES"))
	} else {
		r.tracked.forget(queue.ID)
	}
	var results []reply
	replies, err := r.ask(ctx, "read", slices.Concat(commands, []command{keyless("MULTI")}, t.commands, []command{keyless("EXEC")})...)
	if err == nil {
		results = replies[len(replies)-1].list()
	} else if errors.Is(err, errOutOfMemory) {
		// A full server queues no command for a transaction, just when it most needs workers.
		// It still runs a pipeline, and without a break if that comes in one piece.
		r.tracked.forget(queue.ID)
		if replies, err = r.ask(ctx, "read", append([]command{hello}, t.commands...)...); err == nil {
			results = replies[1:]
		}
	}
	if err != nil {
		if strings.Contains(err.Error(), "unknown command") && errors.Is(r.Ping(ctx), errSentinel) {
			return errSentinel
		}
		return err
	}
	if len(results) != len(t.commands) {
		return source.Fail(reading.ReasonUnavailable, "check that the URL points to Redis or Valkey", "a transaction gave no answer")
	}
	if err := checkRole(replies[0]); err != nil {
		// The name may lead to the primary by now.
		l.lost.Store(true)
		return err
	}
	for i, result := range results {
		if err := result.message.Error(); err != nil && !valkey.IsValkeyNil(err) {
			return explain(err)
		}
		*t.replies[i] = result
	}
	return nil
}

func checkRole(greeting reply) error {
	switch about := greeting.fields(); {
	case about["mode"].text() == "sentinel":
		return errSentinel
	case about["role"].text() == "replica" && about["mode"].text() != "cluster": // A cluster's replica redirects.
		return errReplica
	}
	return nil
}

// transaction gathers commands, and has their replies after a snapshot.
type transaction struct {
	commands []command
	replies  []*reply
}

// add takes a command whose second word is its key.
func (t *transaction) add(words ...string) *reply { return t.addCommand(keyed(words...)) }

func (t *transaction) addCommand(c command) *reply {
	t.commands, t.replies = append(t.commands, c), append(t.replies, &reply{})
	return t.replies[len(t.replies)-1]
}
