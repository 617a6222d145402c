// An sqs-consumer worker on its defaults, which SIGTERM ends at once. With a probe it follows docs/recipes.md.
import process from "node:process";

import { Consumer } from "sqs-consumer";

import { probe, work } from "./job.mjs";

const consumer = Consumer.create({
  queueUrl: process.env.WORKER_QUEUE_URL,
  ...(probe && { preReceiveMessageCallback: () => probe.open() }),
  handleMessage: async (message) => {
    await work(message.Body);
    return message;
  },
});
consumer.on("error", (error) => process.stderr.write(`${error}\n`));
if (probe) process.on("SIGTERM", () => consumer.stop());
consumer.start();
