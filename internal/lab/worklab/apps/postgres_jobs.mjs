// Leaves five jobs in the queue "mail" of pg-boss or Graphile Worker: one done, one running, two due and one for later.
import process from "node:process";
import { setTimeout as sleep } from "node:timers/promises";

const connectionString = process.env.DATABASE_URL;
const later = new Date(Date.now() + 3_600_000);
const work = ({ seconds }) => sleep(seconds * 1000);

if (process.env.FRAMEWORK === "pg-boss") {
  const { PgBoss } = await import("pg-boss");
  const boss = await new PgBoss(connectionString).start();
  await boss.createQueue("mail");
  for (const seconds of [0, 3600, 0, 0]) await boss.send("mail", { seconds });
  await boss.send("mail", { seconds: 0 }, { startAfter: later });
  await boss.work("mail", ([job]) => work(job.data));
} else {
  const { makeWorkerUtils, run } = await import("graphile-worker");
  const utils = await makeWorkerUtils({ connectionString });
  await utils.migrate();
  for (const seconds of [0, 3600, 0, 0]) await utils.addJob("mail", { seconds });
  await utils.addJob("mail", { seconds: 0 }, { runAt: later });
  await run({ connectionString, taskList: { mail: work } });
}
