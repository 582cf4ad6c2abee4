import { expect, test } from "vitest";
import { createMachine, post, requestOf } from "../support/evidence/machines.ts";
import { amd, brokerFor, outcome } from "../support/evidence/outcome.ts";
import { AK_ATTRIBUTES, createAk } from "../support/evidence/tpm.ts";

const machine = createMachine("tpm", amd);
const withAk = (ak) =>
  outcome(machine, { fields: (_, nonce) => ({ ak: ak.area, ...ak.quote(nonce) }) });

test.each(
  Object.entries({
    fixedTPM: 1,
    fixedParent: 4,
    sensitiveDataOrigin: 5,
    restricted: 16,
    sign: 18,
  }),
)("an AK without %s is refused", async (name, bit) =>
  expect(await withAk(createAk("ec", AK_ATTRIBUTES ^ (1 << bit)))).toMatch(
    `its AK lacks the attribute ${name}`,
  ),
);

test("an AK that also decrypts is refused", async () =>
  expect(await withAk(createAk("ec", AK_ATTRIBUTES | (1 << 17)))).toMatch("both sign and decrypt"));

test.each([
  ["SHA-1", 5, 4, "SHA-256 or SHA-384"],
  ["the exponent 1", 25, 1, "exponent 65537"],
  ["a short modulus", 28, 0, "modulus"],
])("an EK with %s is refused", async (_, offset, value, reason) => {
  const fields = ({ ek }) => ({ ek: ek.with(offset, value) });
  expect(await outcome(machine, { fields })).toMatch(reason);
});

test("another TPM that names this one's EK cannot open the reply", async () => {
  const other = createMachine("tpm", amd);
  const fields = ({ ek }, nonce) => ({ ...other.evidence(nonce), ek });
  expect(await outcome({ ...machine, unseal: other.unseal }, { fields })).toMatch("another EK");
  expect(await outcome(machine, { fields })).toMatch("another AK");
});

test("root on the machine can later remove an overheard reply's seal, but cannot read it", async () => {
  const broker = await brokerFor(machine);
  const ask = () => requestOf(machine, broker.keys.trust);
  const [agent, root] = [await ask(), await ask()];
  const inner = await machine.unseal(await (await post(broker, agent.body)).text());
  await expect(root.open(inner)).rejects.toMatchObject({ code: "malformed-reply" });
  expect((await agent.open(inner)).sub).toBe(machine.id);
});
