// Runs a job of e2e/internal/job, and logs as it describes.
import { createServer } from "node:http";
import process from "node:process";
import { setTimeout as sleep } from "node:timers/promises";

import { Probe } from "../../../../probes/node/weir-probe.mjs";

export const probe = process.env.PROBE === "ready-made" ? new Probe() : undefined;
probe?.listen(8080);

let running = 0;
if (process.env.PROBE === "metric") {
  createServer((_, response) => response.end(`# TYPE jobs_in_progress gauge\njobs_in_progress{queue="q"} ${running}\n`))
    .listen(8080)
    .unref();
}

const log = (msg, fields) => process.stdout.write(JSON.stringify({ time: new Date(), msg, ...fields }) + "\n");

async function perform(body, acknowledge) {
  const [takes, id, sent] = body.split(" ");
  running++;
  log("job started", { id, waited: (Date.now() - Date.parse(sent)) * 1e6 });
  await sleep(parseFloat(takes) * 1000);
  log("job finished", { id });
  await acknowledge?.();
  running--;
}

export const work = (body, acknowledge) => (probe ? probe.run(() => perform(body, acknowledge)) : perform(body, acknowledge));
