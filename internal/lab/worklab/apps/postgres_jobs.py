"""Leaves five jobs in Procrastinate's queue "mail": one done, one running, two due and one for later."""

import asyncio
import os

import procrastinate

app = procrastinate.App(connector=procrastinate.PsycopgConnector(conninfo=os.environ["DATABASE_URL"]))


@app.task(name="work", queue="mail")
async def work(seconds: int) -> None:
    await asyncio.sleep(seconds)


async def main() -> None:
    async with app.open_async():
        await app.schema_manager.apply_schema_async()
        for seconds in (0, 3600, 0, 0):
            await work.defer_async(seconds=seconds)
        await work.configure(schedule_in={"hours": 1}).defer_async(seconds=0)
        await app.run_worker_async()


asyncio.run(main())
