import { DatabaseSync } from "node:sqlite";
import { expect, test } from "vitest";
import { startBroker } from "../support/broker.ts";
import { marked } from "../support/catalog.ts";
import { brokerForFile } from "../support/file-broker.ts";
import { CLI, run } from "../support/process.ts";
import { problem, startRelay } from "../support/relay.ts";
import { boot, failedAt, READY } from "../support/reports.ts";

const broker = await brokerForFile(marked("stable"));
const canary = await broker.publish(marked("canary"), "canary");
const short = canary.slice(0, 12);
const on = (os, labels = {}) => ({ selector: { os, channel: "canary", labels } });
await boot(broker, "a", READY, { ...on("debian", { region: "eu" }), hostname: "web" });
await boot(broker, "b", failedAt("platform", "z.sh", "a.sh"), on("debian"));
await boot(broker, "c", failedAt("platform", "z.sh"), on("ubuntu", { region: "eu" }));
await boot(broker, "d", failedAt("tenant", "runcmd"), on("ubuntu"));
await broker.register("e");

const cli = (words) => broker.cli(words.split(" "));

test.each([
  ["--state failed", "b c d"],
  ["--state pending", "e"],
  [`--revision ${short}`, "a b c d"],
  ["--os Debian", "a b e"],
  [`--label region=eu --state failed --os ubuntu --revision ${canary}`, "c"],
  ["--label region=us", ""],
])("list %s gives %j", async (flags, ids) => {
  const { code, stdout } = await cli(`instance list ${flags}`);
  expect([code, stdout.replaceAll("\n", " ").trim()]).toEqual([0, ids]);
});

test.each(["--os=", "--label=region=", "--revision=", "--state="])(
  "list %s is refused, and does not list everything",
  async (flag) => expect(await cli(`instance list ${flag}`)).toMatchObject({ code: 2, stdout: "" }),
);

test("list gives a script bare ids, and a terminal or --long a table", async () => {
  const instances = [..."abcde"];
  expect((await cli("instance list")).stdout).toBe("a\nb\nc\nd\ne\n");
  expect(JSON.parse((await cli("instance list --json")).stdout)).toEqual({ instances });
  const { summaries } = JSON.parse((await cli("instance list --json --long")).stdout);
  expect(summaries.map(({ id }) => id)).toEqual(instances);

  const { stdout } = await cli("instance list --long");
  expect(stdout.replace(/\S+Z/g, "2000-01-01T00:00:00Z").split("\n", 3)).toEqual([
    "ID  STATE    IMAGE      REVISION      HOSTNAME  REPORTED              FAILED",
    `a   ready    debian     ${short}  web       2000-01-01T00:00:00Z  -`,
    `b   failed   debian     ${short}  -         2000-01-01T00:00:00Z  platform step "z.sh" and 1 more`,
  ]);
  const terminal = await run(["script", "-qec", '"$NODE" "$CLI" instance list', "/dev/null"], {
    env: { ...broker.env, NODE: CLI[0], CLI: CLI[1] },
  });
  expect(terminal.stdout.replaceAll("\r", "")).toBe(stdout);
});

test("status gives each channel's health by image, and the steps that fail most", async () => {
  const env = { BOOTSEAL_TOKEN: broker.keys.tokens.read };
  expect(await broker.cli(["status"], { env })).toMatchObject({
    code: 0,
    stdout: `canary serves ${short}: 1 ready, 0 pending, 3 failed
  IMAGE   READY  PENDING  PLATFORM FAILED  TENANT FAILED
  debian  1      0        1                0
  ubuntu  0      0        1                1
  The platform steps that fail most:
    2 failed on debian, ubuntu: "z.sh"
    1 failed on debian: "a.sh"

stable serves ${broker.revision.slice(0, 12)}: 0 ready, 1 pending, 0 failed
  IMAGE      READY  PENDING  PLATFORM FAILED  TENANT FAILED
  debian 12  0      1        0                0
`,
  });
  expect(JSON.parse((await cli("status --channel canary --json")).stdout)).toMatchObject({
    channels: [{ channel: "canary", revision: canary, failed: 3, platformFailed: 2 }],
  });
  expect((await cli("status --channel typo")).stderr).toContain("unknown channel");
});

test("a damaged channel or instance is shown as such, and hides no other", async () => {
  await using broker = await startBroker();
  expect((await broker.cli(["status"])).stdout).toBe("Nothing is published yet.\n");
  await broker.publish(marked("a"));
  await broker.publish(marked("b"), "canary");
  await broker.register("lost");
  using database = new DatabaseSync(broker.database);
  database.exec(
    "UPDATE objects SET body = x'00' WHERE key IN ('channels/canary', 'instances/lost')",
  );
  expect(await broker.cli(["status"])).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/^canary cannot be read.*\n\nstable serves/),
  });
  expect((await broker.cli(["instance", "list", "-l"])).stdout).toMatch(/^lost +damaged$/m);
  expect((await broker.cli(["channel", "delete", "canary"])).code).toBe(0);
});

test.each(["status", "instance list --state ready", "prune --dry-run"])(
  "%s asks again for as long as the broker is indexing, and says so once",
  async (words) => {
    await using relay = await startRelay(broker, (count, pass) =>
      count <= 20 ? problem(503, "indexing") : pass(),
    );
    const { code, stdout, stderr } = await relay.cli(words.split(" "));
    expect([code, stdout, stderr.match(/indexing/g).length]).toEqual([
      0,
      (await cli(words)).stdout,
      1,
    ]);
  },
);
