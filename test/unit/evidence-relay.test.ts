import { describe, expect, test } from "vitest";
import { credentialOf } from "../support/evidence/boot.ts";
import { createMachine, PRESETS, post, requestOf } from "../support/evidence/machines.ts";
import { amd, brokerFor } from "../support/evidence/outcome.ts";

describe.each(PRESETS)("%s", (preset) => {
  const machine = createMachine(preset, amd);

  test("evidence that was made for another broker is refused", async () => {
    const broker = await brokerFor(machine);
    const { body } = await requestOf(machine, { ...broker.keys.trust, issuer: "another" });
    const { status, detail } = await (await post(broker, body)).json();
    expect([status, detail]).toEqual([403, expect.stringContaining("does not commit")]);
  });

  test("a guest refuses the reply that another machine earned with its commitment", async () => {
    const other = createMachine(preset, amd);
    const broker = await brokerFor(other);
    let commitment;
    const evidence = (nonce) => {
      commitment = nonce;
      return machine.evidence(nonce);
    };
    const { body, open } = await requestOf({ preset, evidence }, broker.keys.trust);
    const credential = credentialOf(preset, other.evidence(commitment));
    const reply = await (await post(broker, { ...body, credential })).text();
    await expect(open(other.unseal ? await other.unseal(reply) : reply)).rejects.toMatchObject({
      code: "wrong-credential",
    });
  });
});
