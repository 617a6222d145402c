"""A Celery app on its defaults. Run as a program, it is a producer."""

import json
import os
from datetime import datetime
from typing import Any

import jobs
from celery import Celery

app = Celery("tasks")
app.conf.task_default_queue = os.environ["QUEUE"]
app.conf.broker_transport_options = json.loads(os.environ.get("TRANSPORT_OPTIONS", "{}"))
if os.environ.get("ACKS_LATE"):
    app.conf.task_acks_late = True
if os.environ.get("PROBE"):
    from weir_celery import BusyProbe

    app.steps["consumer"].add(BusyProbe)

work = app.task(name="work")(jobs.work)


def enqueue(job: dict[str, Any], args: tuple[str, float, float]) -> None:
    options = job.get("options", {})
    if "eta" in options:
        options["eta"] = datetime.fromisoformat(options["eta"])
    work.apply_async(args, countdown=job["delay"] or None, priority=job["priority"], **options)


if __name__ == "__main__":
    jobs.produce(enqueue)
