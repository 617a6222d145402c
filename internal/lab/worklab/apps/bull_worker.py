"""A worker of BullMQ's Python package, for the jobs that bull.mjs adds."""

import asyncio
import os

from bullmq import Job, Worker


async def perform(job: Job, _token: str) -> None:
    await asyncio.sleep(float(job.data.partition("s")[0]))


async def main() -> None:
    Worker(os.environ["QUEUE"], perform, {"connection": os.environ["REDIS_URL"], "name": os.environ["WORKER_NAME"]})
    await asyncio.Event().wait()


asyncio.run(main())
