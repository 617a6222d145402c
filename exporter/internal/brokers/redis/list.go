package redis

import (
	"context"
	"errors"

	"github.com/weirscale/weir/exporter/internal/source"
	"github.com/weirscale/weir/shared/reading"
)

// sizeCommands count a key of each type. Trying them in turn takes no right to ask for the type.
var sizeCommands = [...]string{"LLEN", "ZCARD", "SCARD", "HLEN"}

// lists reads plain keys, which are mostly lists. A job that has been popped is in no key.
type lists struct {
	*reader
	source.PerQueue[plainKey]
}

type plainKey struct {
	sighting
	// command is the index of the one that last counted it.
	command int
}

func newLists(r *reader) layout { return &lists{reader: r} }

func (l *lists) Read(ctx context.Context, queue source.Request) (source.Sample, error) {
	return l.readWith(ctx, queue, transaction{})
}

// readWith counts the key in a transaction that has other commands already.
func (l *lists) readWith(ctx context.Context, queue source.Request, others transaction) (source.Sample, error) {
	key, state := l.prefix+queue.ID, l.State(queue.ID)
	for turn := range sizeCommands {
		t, command := others, (state.command+turn)%len(sizeCommands)
		size := t.add(sizeCommands[command], key)
		switch err := l.snapshot(ctx, queue, &t); {
		case errors.Is(err, errWrongType):
			continue
		case err != nil:
			return source.Sample{}, err
		}
		state.command = command
		sample := source.Sample{Measures: reading.Measures{Ready: size.value(), ReadyOnly: true, AcksEarly: true}}
		state.note(false, &sample, key)
		return sample, nil
	}
	return source.Sample{}, errWrongType
}

func (l *lists) list(ctx context.Context, prefix string, found func(string)) error {
	return l.scan(ctx, "list", l.prefix, prefix, "", found)
}
