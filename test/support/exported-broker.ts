import { join } from "node:path";
import { expect } from "vitest";
import { marked } from "./catalog.ts";
import { brokerForFile } from "./file-broker.ts";
import { scratchFolder } from "./scratch.ts";

export const USER_DATA = Buffer.from(Array.from({ length: 256 }, (_, byte) => byte));
const INSTANCES = 30;
// Three revisions, a base for two of them, the instances, and two channels.
export const OBJECTS = 3 + 2 + INSTANCES + 2;

export const newFile = async () => join(await scratchFolder("export"), "backup");

/** A broker for all the tests of a file, with its export, its first revision and web-0's token. */
export async function exportedBroker() {
  const source = await brokerForFile(marked("first"));
  const { token } = await source.register("web-0", { userData: USER_DATA.toString("base64") });
  await source.publish(marked("second"));
  await source.publish(marked("next"), "canary");
  for (let n = 1; n < INSTANCES; n++) await source.register(`web-${n}`);
  const file = await newFile();
  expect(await source.cli(["export", file])).toMatchObject({
    code: 0,
    stdout: `${file}: 3 revisions, ${INSTANCES} instances, 2 channels\n`,
    stderr: expect.stringContaining(`Exported ${OBJECTS} objects`),
  });
  return { source, file, first: source.revision, token };
}
