// Package brokers lists the kinds of broker that the exporter reads.
package brokers

import (
	"github.com/weirscale/weir/exporter/internal/brokers/beanstalkd"
	"github.com/weirscale/weir/exporter/internal/brokers/endpoint"
	"github.com/weirscale/weir/exporter/internal/brokers/kafka"
	"github.com/weirscale/weir/exporter/internal/brokers/nats"
	"github.com/weirscale/weir/exporter/internal/brokers/postgres"
	"github.com/weirscale/weir/exporter/internal/brokers/rabbitmq"
	"github.com/weirscale/weir/exporter/internal/brokers/redis"
	"github.com/weirscale/weir/exporter/internal/brokers/sqs"
	"github.com/weirscale/weir/exporter/internal/source"
)

// Drivers has one entry for each kind.
var Drivers = []*source.Driver{
	&nats.Driver, &rabbitmq.Driver, &sqs.Driver, &redis.Driver, &beanstalkd.Driver, &kafka.Driver, &postgres.Driver, &endpoint.Driver,
}
