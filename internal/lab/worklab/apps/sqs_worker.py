"""The loop of boto3's guide to SQS. It handles SIGTERM only if HANDLER is set."""

import os
import signal
import threading
from datetime import datetime

import boto3
import jobs

stopping = threading.Event()
if os.environ.get("HANDLER"):
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())

queue = boto3.resource("sqs").get_queue_by_name(QueueName=os.environ["QUEUE"])
while not stopping.is_set():
    for message in queue.receive_messages(WaitTimeSeconds=20):
        takes, job_id, sent = message.body.split()
        jobs.work(job_id, float(takes.removesuffix("s")), datetime.fromisoformat(sent).timestamp())
        message.delete()
