import { expect, test } from "vitest";
import { startBroker } from "../support/broker.ts";
import { marked } from "../support/catalog.ts";

test("channel delete prints a command that brings the channel back", async () => {
  await using broker = await startBroker();
  const cli = (words) => broker.cli(words.split(" "));
  await broker.publish(marked("a"));
  const revision = await broker.publish(marked("b"), "canry");
  await broker.register("web", { selector: { os: "debian", channel: "canry" } });
  const [, back] = /bootseal (.*)/.exec((await cli("channel delete canry")).stdout);
  expect((await cli("instance rebuild web")).stderr).toContain("unknown channel");
  expect((await cli("instance rebuild web --channel stable")).code).toBe(0);
  expect((await cli("channel delete canry")).stderr).toContain("unknown channel");
  expect((await cli(`${back} catalog`)).code).toBe(2);
  expect((await cli(back)).stdout).toBe(`canry now serves ${revision}\n`);

  expect((await cli("channel delete stable")).code).toBe(1);
  expect((await cli("channel delete stable --force")).code).toBe(0);
  expect((await broker.api("GET", "/v1/channels")).body.channels).toEqual(["canry"]);
});

test("prune says why each revision stays, and a dry run removes nothing", async () => {
  await using broker = await startBroker();
  const cli = (words) => broker.cli(words.split(" "));
  const stored = async () => (await broker.api("GET", "/v1/revisions")).body.revisions;
  const used = await broker.publish(marked("used"));
  await broker.register("web");
  const old = await broker.publish(marked("old"));
  const previous = await broker.publish(marked("previous"));
  const served = await broker.publish(marked("served"));
  expect(JSON.parse((await cli("prune --json")).stdout).removed).toEqual([]);

  const { stdout } = await cli("prune --keep 1 --dry-run");
  for (const [revision, verdict] of [
    [used, "stays: .*instance"],
    [old, "would go"],
    [previous, "stays: .*stable"],
    [served, "stays: stable serves it"],
  ])
    expect(stdout).toMatch(new RegExp(`^${revision.slice(0, 12)} +${verdict}`, "m"));
  expect(await stored()).toContain(old);

  expect((await cli("prune --keep 1")).stdout).toContain("Removed 1 revision, and kept 3.");
  expect(await stored()).toEqual([used, previous, served].sort());
});

test("prune goes on until the broker has removed them all", async () => {
  await using broker = await startBroker();
  for (let count = 0; count <= 120; count++) await broker.publish(marked(`n${count}`));
  const { stdout, stderr } = await broker.cli(["prune", "--keep", "0", "--json"]);
  const { removed, kept } = JSON.parse(stdout);
  expect([removed.length, kept.length, stderr]).toEqual([
    120,
    1,
    expect.stringContaining("so far"),
  ]);
});
