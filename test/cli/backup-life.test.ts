import { readFileSync } from "node:fs";
import { DatabaseSync } from "node:sqlite";
import { expect, test } from "vitest";
import { startBroker } from "../support/broker.ts";
import { marked } from "../support/catalog.ts";
import { newFile } from "../support/exported-broker.ts";
import { outputOf } from "../support/process.ts";
import { sendReport } from "../support/reports.ts";

test("a pruned secret leaves the database and the next backup, and no import brings it back unasked", async () => {
  await using broker = await startBroker();
  const leaked = await broker.publish(marked("hunter2"));
  await broker.register("a");
  const [backup, old] = [await newFile(), await newFile()];
  for (const file of [backup, old]) await broker.cli(["export", file]);
  await broker.publish(marked("clean"));
  await broker.api("POST", "/v1/instances/a/rebuild");
  const copies = () =>
    outputOf(["sh", "-c", 'cat "$0"* | grep -ac hunter2 || true', broker.database]);
  expect(Number(await copies())).toBeGreaterThan(0);

  expect((await broker.api("POST", "/v1/prune", { keep: 0 })).body.removed).toEqual([leaked]);
  expect(Number(await copies())).toBe(0);
  expect((await broker.cli(["export", backup, "--replace"])).code).toBe(0);
  expect(readFileSync(backup, "utf8")).not.toContain("hunter2");
  expect((await broker.cli(["import", old])).stderr).toContain("it was pruned here");
  expect(Number(await copies())).toBe(0);
  expect((await broker.cli(["import", old, "--revive", "all"])).code).toBe(0);
  expect((await broker.api("GET", "/v1/instances/a/seed")).text).toContain("hunter2");
  using database = new DatabaseSync(broker.database);
  expect(database.prepare("SELECT key FROM objects WHERE key GLOB 'pruned/*'").all()).toEqual([]);
});

test("an import does not open a seed that has closed since the export", async () => {
  await using broker = await startBroker();
  await broker.publish(marked("a"));
  const { token } = await broker.register("a");
  const file = await newFile();
  await broker.cli(["export", file]);
  await sendReport(broker, token);
  expect((await broker.cli(["import", file])).stderr).toContain("its seed would open");
  expect((await broker.request(`/seed/${token}/user-data`)).status).toBe(410);
});

test("an import mends an instance whose user-data the store has lost", async () => {
  await using broker = await startBroker();
  await broker.publish(marked("a"));
  const { token } = await broker.register("a", { userData: btoa("x".repeat(9000)) });
  const file = await newFile();
  await broker.cli(["export", file]);
  using database = new DatabaseSync(broker.database);
  database.exec("DELETE FROM objects WHERE key GLOB 'parts/*'");
  expect((await broker.cli(["export", file, "--replace"])).stderr).toContain("was not replaced");
  expect((await broker.cli(["import", file])).stdout).toContain("1 replaced");
  expect(await broker.text(`/seed/${token}/user-data`)).toBe("x".repeat(9000));
});

test("the command of 0.1.0, which would replace a backup with nothing, is refused", async () => {
  await using broker = await startBroker();
  const path = `/v1/objects/revisions/${await broker.publish(marked("a"))}`;
  const { body } = await broker.api("GET", path, undefined, {
    headers: { "user-agent": "bootseal/0.1.0" },
  });
  expect(body.detail).toContain("newer bootseal command");
});
