package rabbitmq_test

import (
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/shared/reading"
	"github.com/weirscale/weir/shared/stream"
)

func TestAQueuesLimitsAndRedeliveriesAreRead(t *testing.T) {
	t.Parallel()
	v := newVhost(t, rabbit.Get(t))
	v.declareWith("jobs", amqp.Table{"x-single-active-consumer": true, "x-max-length": 5})
	v.declare("plain", "classic")
	v.publish("jobs", 1)
	deliveries := v.consume("jobs", "a", false)
	for range 3 {
		lab.Require(t, (<-deliveries).Nack(false, true))
	}
	v.consume("plain", "b", true)
	exporter := v.export()
	exporter.Await("main/jobs", "its limits and 3 redeliveries", func(r reading.Reading) bool {
		return r.MaxConsumers.Or(0) == 1 && r.MaxReady.Or(0) == 5 && r.Redeliveries.Or(0) == 3 && r.Completions.Or(1) == 0 && !r.AcksEarly && r.Prefetch.Or(0) == 1
	})
	exporter.Await("main/plain", "no limits, and no acknowledgements", func(r reading.Reading) bool {
		return r.AcksEarly && !r.MaxConsumers.IsKnown() && !r.MaxReady.IsKnown() && !r.Prefetch.IsKnown()
	})
}

// The events are published by hand, to be ones that no worker would send.
func TestCelerysHeartbeatsAreHeardUntilAWorkerFallsSilent(t *testing.T) {
	t.Parallel()
	v := newVhost(t, rabbit.Get(t))
	v.declare("jobs", "classic")
	v.consume("jobs", "a", false)
	exporter := v.export("WEIR_QUEUE_C_URL="+v.URL(v.name)+"?queue=jobs&framework=celery", "WEIR_QUEUE_C_MANAGEMENT_URL="+v.ManagementURL())
	exporter.Want(stream.Want{Queue: "c"})
	exporter.Await("c", "a note", func(r reading.Reading) bool {
		return r.HearsWorkers && strings.Contains(r.Note, "no exchange celeryev")
	})

	channel := v.open("worker")
	lab.Require(t, channel.ExchangeDeclare("celeryev", amqp.ExchangeTopic, true, false, false, false, nil))
	exporter.Await("c", "no note", func(r reading.Reading) bool { return r.Note == "" })
	say := func(events ...string) {
		for _, event := range events {
			lab.Require(t, channel.PublishWithContext(t.Context(), "celeryev", "worker.heartbeat", false, false, amqp.Publishing{Body: []byte(event)}))
		}
	}
	hears := func(want ...reading.Heartbeat) {
		t.Helper()
		exporter.Await("c", "the workers", func(r reading.Reading) bool { return slices.Equal(r.Heartbeats, want) })
	}
	say(`not JSON`, `{"hostname": "celery@b", "active": 2, "freq": 60}`, `{"hostname": "celery@a", "active": 0, "freq": 60}`)
	hears(reading.Heartbeat{Hostname: "celery@a"}, reading.Heartbeat{Hostname: "celery@b", Running: 2})
	say(`{"hostname": "celery@a", "active": 0, "type": "worker-offline"}`)
	hears(reading.Heartbeat{Hostname: "celery@b", Running: 2})
	say(`{"hostname": "celery@b", "active": 2, "freq": 0.5}`)
	hears()
}

func TestOnlyGuestIsToldAboutGuest(t *testing.T) {
	t.Parallel()
	v := newVhost(t, rabbit.Get(t))
	exporter := v.export("WEIR_QUEUE_Q_URL=amqp://weir:wrong@"+v.Address+"/?queue=jobs", "WEIR_QUEUE_Q_MANAGEMENT_URL="+v.ManagementURL())
	exporter.Want(stream.Want{Queue: "q"})
	if r := exporter.Await("q", "a refusal", func(r reading.Reading) bool { return r.Problem.Reason == reading.ReasonDenied }); strings.Contains(r.Problem.Remedy, "guest") {
		t.Errorf("the remedy is %q", r.Problem.Remedy)
	}
	exporter.Await("jobs", "the brokers to choose from", func(r reading.Reading) bool { return strings.Contains(r.Problem.Remedy, "one of: main;") })
}
