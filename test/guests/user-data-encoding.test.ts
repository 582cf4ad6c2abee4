import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { cloudConfig, ignition, marked } from "../support/catalog.ts";
import { UNREADABLE_ENCODINGS } from "../support/encodings.ts";
import { brokerForFile } from "../support/file-broker.ts";
import { createJail, RELEASES } from "./support/cloud-init.ts";
import { runIgnition } from "./support/ignition.ts";

const broker = await brokerForFile(marked("platform"));

const ENCODINGS = { "plain UTF-8": (text) => Buffer.from(text), ...UNREADABLE_ENCODINGS };

describe.each(Object.entries(ENCODINGS))("user-data in %s", (_, encode) => {
  async function register(text) {
    const userData = encode(text).toString("base64");
    const { seedUrl, warnings } = await broker.register(crypto.randomUUID(), { userData });
    return { seedUrl, isWarned: warnings.some(({ code }) => code === "user-data-encoding") };
  }

  test.each(RELEASES)("gets a warning just when the cloud-init of %s drops it", async (release) => {
    const { seedUrl, isWarned } = await register(cloudConfig("final_message: tenant"));
    const report = await (await createJail({ release, seedUrl })).boot();
    expect(report.cloudConfig.final_message).toBe(isWarned ? "platform" : "tenant");
  });

  test("gets a warning just when Ignition fails on it", async () => {
    const { seedUrl, isWarned } = await register(ignition());
    const { code, log } = await runIgnition({ url: `${seedUrl}ignition` });
    expect([code !== 0, log.includes("config is not valid")]).toEqual([isWarned, isWarned]);
  });
});

test.each([
  ["a config after blank lines", `\r\n\t ${ignition()}`, false],
  ["Butane", "variant: fcos\nversion: 1.4.0\n", true],
  ["a cloud-config after a blank line", "\n#cloud-config\n", true],
  ["a jinja template", "## template: jinja\n#cloud-config\n", true],
  ["MIME", 'Content-Type: multipart/mixed; boundary="b"\n', true],
  ["a config in gzip", gzipSync(ignition()), true],
])("%s gets a warning just when Ignition fails on it", async (_, content, fails) => {
  const { seedUrl, warnings } = await broker.register(crypto.randomUUID(), {
    selector: { os: "flatcar" },
    userData: Buffer.from(content).toString("base64"),
  });
  const { code } = await runIgnition({ url: `${seedUrl}ignition` });
  const isWarned = warnings.some((it) => it.code === "user-data-not-ignition");
  expect([code !== 0, isWarned]).toEqual([fails, fails]);
});
