package rabbitmq

import (
	"context"
	"time"

	"github.com/weirscale/weir/exporter/internal/source"
	"github.com/weirscale/weir/shared/reading"
)

const lostWithoutAPI = "in-flight messages, throughput, idle workers and age are unknown, " +
	"a stream is not recognised, a quorum queue without a leader can pass for empty, and watching renews a classic queue's expiry"

// amqpOnly is the source for a broker whose management API is off.
type amqpOnly struct {
	*declarer
	celery   *celeryEvents
	services source.Services
	source.PerQueue[plainQueue]
}

type plainQueue struct {
	zeroHistory
	noDelays backoff
}

func (s *amqpOnly) Read(ctx context.Context, request source.Request) (source.Sample, error) {
	state := s.State(request.ID)
	counts, err := s.declare(ctx, request.ID)
	if err != nil {
		state.noDelays = backoff{} // Both queues are declared together.
		return source.Sample{}, err
	}
	measures, err := state.confirm(request.ID, counts, time.Now())
	sample := source.Sample{Measures: measures, Note: "the management API is off: " + lostWithoutAPI}
	s.addDelayed(ctx, request, state, &sample.Measures)
	s.celery.addTo(&sample, maybeCelery, s.services)
	return sample, err
}

// confirm accepts a zero only once it has outlasted an election, since there are no totals to compare it with.
func (z *zeroHistory) confirm(name string, counts liveCounts, now time.Time) (reading.Measures, error) {
	z.noteDeclare(counts, now)
	if counts.ready == 0 && counts.consumers == 0 && (counts.slow || now.Sub(z.waitingAt) < quorumTick) {
		return z.unconfirmedZero(name, now)
	}
	return z.accept(reading.Measures{Ready: reading.Known(counts.ready), Consumers: reading.Known(counts.consumers), ReadyOnly: true}), nil
}

func (s *amqpOnly) Ping(ctx context.Context) error {
	_, err := s.conn.Get(ctx)
	return err
}

func (s *amqpOnly) Close() { s.conn.Close() }
