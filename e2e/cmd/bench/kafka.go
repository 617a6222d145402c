package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weirscale/weir/e2e/internal/rig"
	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/internal/lab/kafkalab"
	"github.com/weirscale/weir/shared/settings"
)

const (
	kafkaVersion = "Kafka 4.4"
	kafkaGroup   = "workers"
	// groupsRounds is how many polls of groupsInterval are measured, which takes in two searches for groups.
	groupsRounds, groupsInterval = 10, 4 * time.Second
	groupPartitions              = 6
)

// kafkaBroker has a topic for each queue, in which one group has a commit.
type kafkaBroker struct{ *kafkalab.Cluster }

func startKafka(context.Context) (broker, error) {
	cluster, err := kafkalab.Start(kafkalab.Options{})
	return kafkaBroker{cluster}, err
}

func (b kafkaBroker) server() server {
	node := b.Nodes[0]
	return server{process: node.Process, version: kafkaVersion, addresses: []string{node.Address}, env: []string{brokerPrefix + "URL=" + b.URL()}, prefix: kafkaGroup + "/"}
}

func (b kafkaBroker) create(_ context.Context, queue string) error {
	return errors.Join(b.CreateTopic(queue, 1, 1), b.Commit(kafkaGroup, queue, 0))
}

func (b kafkaBroker) publish(_ context.Context, queue string, n int) error {
	return b.Produce(queue, 0, n)
}

// kafkaGroups has one exporter find and read many groups on three brokers. Each has a topic of its own, with some lag.
func (b *bench) kafkaGroups(ctx context.Context) error {
	cluster, err := kafkalab.Start(kafkalab.Options{Nodes: 3})
	if err != nil {
		return err
	}
	defer cluster.Stop()
	b.report.uses(kafkaVersion)
	if err := inParallel(ctx, largeFleet, func(_ context.Context, i int) error {
		name := fmt.Sprint("jobs-", i)
		return errors.Join(cluster.CreateTopic(name, groupPartitions, 1), cluster.Produce(name, 0, 2), cluster.Commit(name, name, make([]int64, groupPartitions)...))
	}); err != nil {
		return err
	}
	ports, err := lab.FreePorts(1)
	if err != nil {
		return err
	}
	watchAddress := lab.Address(ports[0])
	exporter, err := rig.StartProgram(b.binaries.Exporter(), settings.WatchAddress+"="+watchAddress, brokerPrefix+"URL="+cluster.URL(), brokerPrefix+"DISCOVER=*")
	if err != nil {
		return err
	}
	defer exporter.Stop()
	if err := awaitReadings(ctx, watchAddress, largeFleet); err != nil {
		return err
	}
	const requests = "weir_broker_requests_total"
	before, beforeErr := exporter.Metric(requests)
	cores, coresErr := coresOf(ctx, exporter.Process, groupsRounds*groupsInterval)
	after, afterErr := exporter.Metric(requests)
	mib, err := residentMiB(exporter.Process)
	if err := errors.Join(beforeErr, coresErr, afterErr, err); err != nil {
		return err
	}
	f := &fleet{kind: brokerKind{title: "Kafka, 3 brokers"}, size: largeFleet}
	b.report.addFigure(f, "Groups of 6 partitions, requests a round", (after-before)/groupsRounds, 30, "", "discovery included")
	b.report.addFigure(f, "Groups of 6 partitions, the exporter's CPU", 100*cores, 5, "%", figure(mib)+" MiB")
	return nil
}
