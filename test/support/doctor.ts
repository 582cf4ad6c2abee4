import { expect } from "vitest";
import { startBroker } from "./broker.ts";
import { marked } from "./catalog.ts";

export const CATALOG = {
  ...marked("a"),
  "10-mark/layer.yaml": "match: { os: debian }",
  "images.yaml": "- { name: debian-12, os: debian, release: 12 }\n- { name: alpine, os: alpine }",
};

export async function startPublished(options?) {
  const broker = await startBroker(options);
  await broker.publish(CATALOG);
  return broker;
}

/** Each finding that is not ok, as one line, by the name of its check. */
export async function doctor(
  broker,
  { env = {}, trust = broker.keys.paths.trust, args = [] } = {},
) {
  const { code, stdout } = await broker.cli(["doctor", "--trust", trust, "--json", ...args], {
    env,
  });
  const { findings } = JSON.parse(stdout);
  const linesOf = (wanted) =>
    Object.fromEntries(
      findings
        .filter(({ status }) => status === wanted)
        .map(({ check, detail, fix }) => [check, `${detail}; ${fix}`]),
    );
  const failures = linesOf("failure");
  expect(code).toBe(Object.keys(failures).length > 0 ? 1 : 0);
  return { failures, warnings: linesOf("warning") };
}

export const failuresOf = async (broker, options?) => (await doctor(broker, options)).failures;

export const like = (pattern) => expect.stringMatching(pattern);
