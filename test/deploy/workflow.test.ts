import { cp, readFile } from "node:fs/promises";
import { join } from "node:path";
import { load } from "js-yaml";
import { expect, test } from "vitest";
import { startBroker } from "../support/broker.ts";
import { marked } from "../support/catalog.ts";
import { writeFiles } from "../support/files.ts";
import { expectInert, HOSTILE_STEP } from "../support/hostile-text.ts";
import { outputOf, run } from "../support/process.ts";
import { makeProject } from "../support/project.ts";
import { boot, failedAt, READY } from "../support/reports.ts";
import { scratchFolder } from "../support/scratch.ts";
import { COMMIT_AND_CLONE } from "./newcomer.ts";
import { runTool } from "./tools.ts";

const WORKFLOW = ".github/workflows/catalog.yml";
// A runner has only what was committed, and the Node 24 that the workflow sets up.
const project = await makeProject();
const cwd = await scratchFolder("runner");
await outputOf(["sh", "-c", COMMIT_AND_CLONE, "-", cwd], { cwd: project });

test("the workflow passes actionlint", async () => {
  expect(await runTool(["actionlint", WORKFLOW], cwd)).toMatchObject({
    code: 0,
    stdout: "",
    stderr: "",
  });
});

test("its commands take a change from review to stable and back, each with its own token", async () => {
  await using broker = await startBroker();
  await cp(broker.keys.paths.trust, join(cwd, "keys/trust.json"));
  const workflow = load(await readFile(join(cwd, WORKFLOW), "utf8"));
  const summary = join(cwd, "summary.md");

  /** Runs a job's shell steps as a runner would, and returns the first exit code that is not 0. */
  async function runJob(name, action?, revision = "", more = {}) {
    const context = {
      "vars.BOOTSEAL_URL": broker.url,
      "secrets.BOOTSEAL_READ_TOKEN": broker.keys.tokens.read,
      "secrets.BOOTSEAL_PUBLISH_TOKEN": broker.keys.tokens.publish,
      "inputs.action": action,
      "inputs.revision": revision,
      "inputs.force": "false",
      "vars.BOOTSEAL_MIN_READY": "",
      ...more,
    };
    for (const step of workflow.jobs[name].steps.filter((it) => it.run)) {
      const env = { GITHUB_STEP_SUMMARY: summary };
      for (const [key, value] of Object.entries({ ...workflow.env, ...step.env }))
        env[key] = value.replace(/\$\{\{ (\S+) \}\}/, (_, expression) => context[expression]);
      const { code } = await run(["bash", "-eo", "pipefail", "-c", step.run], { cwd, env });
      if (code !== 0) return code;
    }
    return 0;
  }
  const serves = async (channel) =>
    (await broker.text(`/vendor-data?os=debian&channel=${channel}`)).includes("changed");
  const lastPublished = async () =>
    (await readFile(summary, "utf8")).match(/\b[0-9a-f]{64}\b/g).at(-1);

  expect([
    await runJob("review"),
    await runJob("publish"),
    await runJob("stable", "promote", await lastPublished()),
  ]).toEqual([0, 0, 0]);
  const first = await lastPublished();
  await writeFiles(join(cwd, "catalog"), marked("changed"));
  expect(await runJob("review")).toBe(0);
  expect(await readFile(summary, "utf8")).toMatch(/^ {4}.*final_message.*changed/m);

  await runJob("publish");
  expect([await serves("canary"), await serves("stable")]).toEqual([true, false]);
  // Canary has moved on from the first revision, and an empty input names none.
  expect([
    await runJob("stable", "promote", first),
    await runJob("stable", "promote"),
    await serves("stable"),
  ]).toEqual([1, 2, false]);
  const second = await lastPublished();
  await runJob("stable", "promote", ` ${second.slice(0, 12)} `);
  expect([await serves("stable"), await runJob("doctor")]).toEqual([true, 0]);
  await runJob("stable", "rollback");
  expect(await serves("stable")).toBe(false);
  await runJob("stable", "rollback", second);
  expect(await serves("stable")).toBe(true);

  // With canary VMs, a promotion waits for their boots, and a failed platform step stops it.
  await writeFiles(join(cwd, "catalog"), marked("gated"));
  await runJob("publish");
  const third = await lastPublished();
  const canary = { selector: { os: "debian", channel: "canary" } };
  await boot(broker, "bad", failedAt("platform", HOSTILE_STEP), canary);
  await boot(broker, "good", READY, canary);
  const gate = { "vars.BOOTSEAL_MIN_READY": "2" };
  expect(await runJob("stable", "promote", third, gate)).toBe(1);
  const forced = runJob("stable", "promote", third, { ...gate, "inputs.force": "true" });
  await boot(broker, "late", READY, canary);
  expect(await forced).toBe(0);
  const written = await readFile(summary, "utf8");
  expect(written).toMatch(/^ {4}stable serves \w+: 2 ready, 0 pending, 1 failed$/m);
  expectInert(written);

  await writeFiles(join(cwd, "catalog"), { "10-mark/layer.yaml": "mach: {}" });
  expect([await runJob("review"), await runJob("publish")]).toEqual([1, 1]);
});
