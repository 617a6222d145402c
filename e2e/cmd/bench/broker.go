package main

import (
	"context"
	"slices"
	"time"

	"github.com/weirscale/weir/internal/lab"
)

// brokerName is the broker's name in Weir, and brokerPrefix starts its variables.
const (
	brokerName   = "main"
	brokerPrefix = "WEIR_BROKER_MAIN_"
)

// message is a small job.
var message = []byte(`{"job":"resize","id":1234567890}`)

// broker is a server of one fleet's own. Unlike the tests' queues, all of its
// queues share one client, and a batch is published without a wait for each message.
type broker interface {
	lab.Stopper
	server() server
	create(ctx context.Context, queue string) error
	// publish returns once the broker has confirmed n messages.
	publish(ctx context.Context, queue string, n int) error
}

// workable is a broker on which the benchmark can be the worker too.
type workable interface {
	// worker takes as many jobs as it has slots, and returns what finishes the oldest and takes the next.
	worker(ctx context.Context, queue string, slots int) (func() error, error)
}

// hold is a worker for a broker whose jobs are taken one by one.
func hold[Job any](slots int, take func() (Job, error), finish func(Job) error) (func() error, error) {
	held, oldest := make([]Job, slots), 0
	for i := range held {
		var err error
		if held[i], err = take(); err != nil {
			return nil, err
		}
	}
	return func() error {
		err := finish(held[oldest])
		if err == nil {
			held[oldest], err = take()
		}
		oldest = (oldest + 1) % slots
		return err
	}, nil
}

// server is what there is to know of a running broker.
type server struct {
	process *lab.Process
	version string
	// addresses are those on which it takes connections.
	addresses []string
	env       []string
	// prefix and suffix go around a queue's name in an autoscaler.
	prefix, suffix string
}

type brokerKind struct {
	id, title string
	start     func(context.Context) (broker, error)
	env       []string
	// rows are by the fleet's size.
	rows map[int][]string
	// wakeTarget holds for up to 100 sleeping queues, and for any number with push.
	wakeTarget time.Duration
	// requestTarget is the most requests a second for 100 sleeping queues, if there is one.
	requestTarget float64
	// pushes means that the broker tells of a first message, and dormant that the queues count as long asleep.
	pushes, dormant bool
	// waitRule measures the busy fleet under that rule too, which is the same on any broker.
	waitRule bool
}

var (
	asleepRows = []string{rowIdle, rowWake}
	burstRows  = []string{rowIdle, rowWake, rowBurst}
	busyRows   = []string{rowReady, rowIdle, rowWake, rowBurst, rowBusy}
	dormantEnv = []string{brokerPrefix + "DORMANT_AFTER=1s"}

	brokerKinds = []brokerKind{
		{
			id: "nats", title: "NATS", start: startNATS, wakeTarget: 200 * time.Millisecond, waitRule: true,
			rows: map[int][]string{1: burstRows, handoverFleet: append(slices.Clone(burstRows), rowHandover), largeFleet: busyRows},
		},
		{
			id: "nats-dormant", title: "NATS, long asleep", start: startNATS, env: dormantEnv, dormant: true,
			wakeTarget: time.Second, requestTarget: 100, rows: map[int][]string{100: asleepRows},
		},
		{
			id: "nats-instant", title: "NATS, instant wake-up", start: startNATS, env: []string{brokerPrefix + "INSTANT_WAKE=on"}, pushes: true,
			wakeTarget: 20 * time.Millisecond, requestTarget: 10, rows: map[int][]string{100: burstRows, sleepingFleet: asleepRows},
		},
		{id: "rabbitmq", title: "RabbitMQ", start: startRabbitMQ, wakeTarget: 200 * time.Millisecond, rows: map[int][]string{1: burstRows, 100: burstRows, largeFleet: busyRows}},
		{
			id: "rabbitmq-dormant", title: "RabbitMQ, long asleep", start: startRabbitMQ, env: dormantEnv, dormant: true,
			wakeTarget: time.Second, requestTarget: 100, rows: map[int][]string{100: asleepRows},
		},
		{
			id: "redis", title: "Redis", start: startRedis, pushes: true, wakeTarget: 20 * time.Millisecond, requestTarget: 10,
			rows: map[int][]string{
				100: burstRows, largeFleet: {rowReady, rowIdle, rowMixed, rowSoak}, sleepingFleet: asleepRows, largestFleet: {rowReady, rowMixed},
			},
		},
		{
			id: "redis-polled", title: "Redis, polled", start: startRedis, env: []string{brokerPrefix + "INSTANT_WAKE=off"},
			wakeTarget: 100 * time.Millisecond, rows: map[int][]string{1: asleepRows, 100: asleepRows, largeFleet: {rowIdle}},
		},
		{id: "kafka", title: "Kafka", start: startKafka, wakeTarget: 300 * time.Millisecond, rows: map[int][]string{1: asleepRows, 100: asleepRows}},
		// With more queues the benchmark would measure moto, which is one Python
		// process. The target is the poll interval of a sleeping queue.
		{id: "sqs", title: "SQS (moto)", start: startSQS, wakeTarget: 2 * time.Second, rows: map[int][]string{1: asleepRows, 100: asleepRows}},
	}
)
