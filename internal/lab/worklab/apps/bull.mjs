// A worker or, with the argument "produce", a producer for the package that FRAMEWORK names.
import { hostname } from "node:os";
import process from "node:process";
import { createInterface } from "node:readline";

import { Cluster, Redis } from "ioredis";

import { work } from "./job.mjs";

const { FRAMEWORK, QUEUE, REDIS_URL, CONCURRENCY, WORKER_NAME, CLUSTER, WORKER_OPTIONS } = process.env;
const library = await import(FRAMEWORK);
const connection = () => (CLUSTER ? new Cluster([REDIS_URL]) : new Redis(REDIS_URL, { maxRetriesPerRequest: null }));
const isBull = FRAMEWORK === "bull";
const open = () => (isBull ? new library.default(QUEUE, REDIS_URL) : new library.Queue(QUEUE, { connection: connection() }));

if (process.argv[2] === "produce") {
  const queue = open();
  for await (const line of createInterface({ input: process.stdin })) {
    const { id, seconds, due, delay, priority, pause, options } = JSON.parse(line);
    const data = `${seconds}s ${id} ${new Date(due * 1000).toISOString()}`;
    await (pause ? queue.pause() : queue.add("work", data, { delay: delay * 1000, priority, ...options }));
    process.stdout.write("ok\n");
  }
  process.exit();
}

const concurrency = Number(CONCURRENCY);
const name = WORKER_NAME === "hostname" ? hostname() : WORKER_NAME;
const perform = (job) => work(job.data);
const options = { concurrency, name, ...JSON.parse(WORKER_OPTIONS ?? "{}") };
const worker = isBull ? open() : new library.Worker(QUEUE, perform, { connection: connection(), ...options });
if (isBull) worker.process("work", concurrency, perform);
// Both packages' guides end a worker so.
process.on("SIGTERM", () => worker.close().then(() => process.exit()));
