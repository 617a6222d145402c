"""A Dramatiq app on its defaults, on RabbitMQ or Redis. Run as a program, it is a producer."""

import os

import dramatiq
import jobs
from dramatiq.brokers.rabbitmq import RabbitmqBroker
from dramatiq.brokers.redis import RedisBroker

url: str = os.environ["CELERY_BROKER_URL"]
dramatiq.set_broker(RabbitmqBroker(url=url) if url.startswith("amqp") else RedisBroker(url=url))

work = dramatiq.actor(jobs.work, queue_name=os.environ["QUEUE"])

if __name__ == "__main__":
    jobs.produce(lambda job, args: work.send_with_options(args=args, delay=int(job["delay"] * 1000) or None))
