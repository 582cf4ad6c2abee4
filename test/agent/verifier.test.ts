import { importJWK } from "jose";
import { expect, test } from "vitest";
import { toBytes } from "../../shared/bytes.ts";
import { undecryptable } from "../../shared/signing/compact.ts";
import { decryptWith } from "../../shared/signing/encrypt.ts";
import { parseTrust } from "../../shared/signing/keyset.ts";
import {
  verifyImageData,
  verifyInstanceAccess,
  verifyInstanceData,
} from "../../shared/signing/verify.ts";
import fixture from "../fixtures/verifier-vectors.json";
import { ignition, marked } from "../support/catalog.ts";
import { brokerForFile } from "../support/file-broker.ts";
import { AGENTS, outputOf } from "../support/process.ts";
import { mutatedCases, realCases } from "./support/mutated-cases.ts";
import { craftedJwes, mutatedJwes } from "./support/mutated-jwes.ts";
import { FOR_OTHER_CPU, inParallel, UNDER_VALGRIND } from "./support/runners.ts";

const broker = await brokerForFile({ ...marked("base"), "10-mark/a.ign": ignition({}) });
const { privateKey, image, instance, access } = await realCases(broker);
const cases = await mutatedCases(broker, [image, instance, access], 10_000);
const recipientKey = await importJWK({ ...instance.recipient, d: privateKey }, "ECDH-ES");
const crafted = craftedJwes({ ...instance, privateKey });
const jwes = [
  ...(await mutatedJwes({ ...instance, privateKey }, 2500)),
  ...(await mutatedJwes({ ...access, privateKey }, 2500)),
];
const sample = (every) => [
  ...[...cases, ...jwes].filter((_, index) => index % every === 0),
  ...Object.values(crafted.accepted),
  ...Object.values(crafted.refused),
];

async function verdictsOf(agent, batch) {
  const input = batch.map((it) => JSON.stringify(it)).join("\n");
  const output = await outputOf([...agent, "verify", "--file", "-"], { input, timeoutMs: 900_000 });
  return output
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));
}

/** The verdict of the library, which runs on jose and zod. */
async function referenceFor({ jws, trust, ...request }) {
  try {
    const reply = request.privateKey
      ? await decryptWith(recipientKey, jws).catch(() => Promise.reject(undecryptable()))
      : toBytes(jws);
    const forInstance = request.access ? verifyInstanceAccess : verifyInstanceData;
    const verify = request.credential ? forInstance : verifyImageData;
    const verdict = await verify(reply, { ...request, trust: parseTrust(trust) });
    // The agent prints its verdict as JSON, which writes -0 as 0.
    return JSON.parse(JSON.stringify(verdict));
  } catch (error) {
    return { refusal: error.code ?? error.message };
  }
}

async function expectSameVerdicts(agent, batch) {
  const halves = [batch.slice(0, batch.length >> 1), batch.slice(batch.length >> 1)];
  const [verdicts, expected] = await Promise.all([
    inParallel(halves, 2, (half) => verdictsOf(agent, half)).then((it) => it.flat()),
    inParallel(batch, 4, referenceFor),
  ]);
  expect(verdicts).toHaveLength(batch.length);
  for (const [index, verdict] of verdicts.entries())
    expect.soft(verdict, `case ${index}`).toEqual(expected[index]);
  return new Set(verdicts.map(({ refusal }) => refusal ?? "ok"));
}

test.each([
  ["on Node", AGENTS.node],
  ["compiled", AGENTS.native],
  ["compiled for the other CPU", FOR_OTHER_CPU],
  ["under valgrind", UNDER_VALGRIND],
])("%s, the agent gives every vector its verdict", async (_, agent) => {
  const batch = fixture.vectors.map(({ jws, request }) => {
    const whole = { ...fixture.request, ...request };
    return { ...whole, jws, trust: JSON.stringify(whole.trust) };
  });
  const verdicts = await verdictsOf(agent, batch);
  expect(verdicts.map(({ refusal }) => refusal ?? "ok")).toEqual(
    fixture.vectors.map((it) => it.expect),
  );
});

test("10,000 changed replies, keysets and trust files get jose's verdict and claims", async () => {
  const seen = await expectSameVerdicts(AGENTS.native, cases);
  // The changes must reach every check, or agreeing on them would show little.
  expect([...seen].sort()).toEqual([
    ...["bad-signature", "foreign-root", "invalid-file", "keyset-expired", "keyset-outdated"],
    ...["malformed-reply", "ok", "reply-expired", "unknown-key", "wrong-algorithm"],
    ...["wrong-credential", "wrong-issuer", "wrong-keyset-issuer", "wrong-keyset-type"],
    ...["wrong-nonce", "wrong-recipient", "wrong-selector", "wrong-type"],
  ]);
});

test("5,000 changed JWEs, around seeds and around sync's replies, get jose's verdict too", async () => {
  const seen = await expectSameVerdicts(AGENTS.native, jwes);
  expect([...seen]).toEqual(expect.arrayContaining(["ok", "malformed-reply", "bad-signature"]));
});

test.each([
  ["jose", (batch) => Promise.all(batch.map(referenceFor))],
  ...Object.entries(AGENTS).map(([name, agent]) => [
    `the ${name} agent`,
    (batch) => verdictsOf(agent, batch),
  ]),
])("%s gives each crafted JWE its verdict", async (_, judge) => {
  for (const [group, expected] of [
    [crafted.accepted, undefined],
    [crafted.refused, "malformed-reply"],
  ]) {
    const verdicts = await judge(Object.values(group));
    for (const [index, name] of Object.keys(group).entries())
      expect.soft(verdicts[index].refusal, name).toBe(expected);
  }
});

test("a sample of them does so for the other CPU", () =>
  expectSameVerdicts(FOR_OTHER_CPU, sample(100)));

test("a sample of them does so under valgrind", () =>
  expectSameVerdicts(UNDER_VALGRIND, sample(100)));

test("JSON that is nested far too deeply is refused, and does not overflow the stack", async () => {
  const nested = "[".repeat(90_000) + "]".repeat(90_000);
  const jws = `${Buffer.from(`{"a":${nested}}`).toString("base64url")}.e30.AA`;
  expect(await verdictsOf(AGENTS.native, [{ ...cases[0], jws }])).toEqual([
    { refusal: "malformed-reply" },
  ]);
});
