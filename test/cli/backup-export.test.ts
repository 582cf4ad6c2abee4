import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdir, readFile, stat, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { expect, test, vi } from "vitest";
import { download } from "../../infra/cli/backup/transfer.ts";
import { startBroker } from "../support/broker.ts";
import { marked } from "../support/catalog.ts";
import { exportedBroker, newFile, OBJECTS } from "../support/exported-broker.ts";
import { CLI } from "../support/process.ts";
import { refused } from "../support/refusal.ts";
import { serve } from "../support/server.ts";

const { source, file, first } = await exportedBroker();

test("only its owner can read the export, and it is replaced only on request", async () => {
  expect((await stat(file)).mode & 0o777).toBe(0o600);
  const other = await newFile();
  await writeFile(other, "precious", { mode: 0o644 });
  expect(await source.cli(["export", other])).toMatchObject(refused("--replace"));
  expect(await readFile(other, "utf8")).toBe("precious");
  expect((await source.cli(["export", other, "--replace"])).code).toBe(0);
  expect((await stat(other)).mode & 0o777).toBe(0o600);
});

test("an interrupted export leaves nothing behind", async () => {
  await using silent = await serve();
  const path = await newFile();
  const env = { BOOTSEAL_URL: silent.url, BOOTSEAL_TOKEN: "any" };
  const child = spawn(CLI[0], [CLI[1], "export", path], { env });
  await once(silent.server, "request");
  expect(await readdir(dirname(path))).toHaveLength(2);
  child.kill("SIGINT");
  expect(await once(child, "close")).toEqual([null, "SIGINT"]);
  expect(await readdir(dirname(path))).toEqual([".gitignore"]);
});

test("export needs the secrets scope, and import every scope that writes as well", async () => {
  const { tokens } = source.keys;
  const as = (scope) => ({ env: { BOOTSEAL_TOKEN: tokens[scope] } });
  const path = await newFile();
  for (const scope of ["read", "publish", "instances"]) {
    expect(await source.cli(["export", path], as(scope))).toMatchObject(
      refused("needs the secrets scope"),
    );
    const read = await source.api("GET", "/v1/objects/instances/web-0", undefined, {
      token: tokens[scope],
    });
    expect(read.status).toBe(403);
  }
  expect(await readdir(dirname(path))).toEqual([".gitignore"]);
  expect((await source.cli(["export", path], as("secrets"))).code).toBe(0);
  for (const scope of ["secrets", "publish", "instances"])
    expect(await source.cli(["import", path], as(scope))).toMatchObject(refused("missing-scope"));
});

test("a revision that is published during an export still comes before its channel", async () => {
  await using broker = await startBroker();
  await broker.publish(marked("early"));
  await broker.register("web");
  for (const [name, value] of Object.entries(broker.env)) vi.stubEnv(name, value);
  const order = [];
  let late = "";
  for await (const { kind, name } of download(expect.unreachable)) {
    order.push(name);
    if (kind === "instances") late = await broker.publish(marked("late"));
  }
  vi.unstubAllEnvs();
  expect(order.slice(2)).toEqual(["web", late, "stable"]);
});

test("an export names a damaged record, and still saves the rest", async () => {
  await using broker = await startBroker();
  await broker.cli(["import", file]);
  using database = new DatabaseSync(broker.database);
  database.exec("UPDATE objects SET body = substr(body, 1, 200) WHERE key = 'instances/web-3'");
  const path = await newFile();
  expect(await broker.cli(["export", path])).toMatchObject(
    refused("instances/web-3: it is damaged"),
  );
  expect((await source.cli(["import", path])).stdout).toContain(`${OBJECTS - 1} already there`);
  // Its token may have been replaced since the export.
  const result = await broker.cli(["import", file, "--replace"]);
  expect(result).toMatchObject(refused("web-3: the broker's is damaged, and may be newer"));
  expect(result.stderr).toContain("and its token");
  const revived = await broker.cli(["import", file, "--revive", "instances/web-3"]);
  expect(revived.stdout).toContain("1 replaced");
});

test.each([
  ["a damaged record", "UPDATE objects SET body = x'00' WHERE key = ?", "instances/web-3"],
  ["a lost revision", "DELETE FROM objects WHERE key = ?", `revisions/${first}`],
])("an export never replaces the last copy of %s", async (_, damage, key) => {
  await using broker = await startBroker();
  await broker.cli(["import", file]);
  const [backup, other] = [await newFile(), await newFile()];
  await writeFile(backup, await readFile(file));
  using database = new DatabaseSync(broker.database);
  database.prepare(damage).run(key);

  const result = await broker.cli(["export", backup, "--replace"]);
  expect(result).toMatchObject(refused("was not replaced"));
  expect(result.stderr).toContain(key);
  expect((await readFile(backup)).equals(await readFile(file))).toBe(true);
  // A file that lacks the object too has nothing to lose, so backups can go on.
  for (const flags of [[], ["--replace"]])
    expect(await broker.cli(["export", other, ...flags])).toMatchObject(refused("all the rest"));

  expect((await broker.cli(["import", backup, "--revive", key])).code).toBe(0);
  expect((await broker.cli(["export", backup, "--replace"])).code).toBe(0);
});

test("a store that has started again from nothing does not replace its backup", async () => {
  await using broker = await startBroker();
  await broker.publish(marked("since"));
  const backup = await newFile();
  await writeFile(backup, await readFile(file));
  expect(await broker.cli(["export", backup, "--replace"])).toMatchObject(
    refused(`revisions/${first}: the store has lost it`),
  );
  expect((await readFile(backup)).equals(await readFile(file))).toBe(true);
});
