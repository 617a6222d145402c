apiVersion: v2
name: weir
description: Exports queue metrics and scales workers by them, for SQS, RabbitMQ, NATS JetStream, Redis, Beanstalkd, Kafka and PostgreSQL
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.29.0-0"
keywords: [autoscaling, queue, sqs, rabbitmq, nats, redis, beanstalkd, kafka, postgresql, prometheus]
annotations:
  licenses: Apache-2.0
