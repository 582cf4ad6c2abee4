import { expect, test } from "vitest";
import { hclReport } from "../support/evidence/amd.ts";
import { IMAGE_PIN, sha256 } from "../support/evidence/boot.ts";
import { createMachine, reportDigest } from "../support/evidence/machines.ts";
import { amd, brokerFor, outcome } from "../support/evidence/outcome.ts";
import { createAk } from "../support/evidence/tpm.ts";

const chip = amd.createChip();
const machine = createMachine("azure-snp", amd, chip);
const ak = createAk("rsa");

test("another key cannot be put in the claims", async () => {
  const claims = hclReport(chip, machine.id, ak.publicKey, Buffer.alloc(32)).subarray(1216);
  const fields = (it, nonce) => ({
    ...ak.quote(nonce),
    hclReport: Buffer.concat([it.hclReport.subarray(0, 1216), claims]),
  });
  expect(await outcome(machine, { fields })).toMatch("not the ones that its report vouches for");
});

test("a report from before this request does not vouch for a fresh quote", async () => {
  const fields = () => ({ hclReport: machine.evidence(Buffer.alloc(32, 1)).hclReport });
  expect(await outcome(machine, { fields })).toMatch("its nonce does not commit");
});

test("a quote does not pair with another launch's report, even for the same request", async () => {
  const fields = (_, nonce) => ({
    hclReport: machine.evidence(nonce, { report: (it) => it.fill(1, 0x140, 0x160) }).hclReport,
  });
  expect(await outcome(machine, { fields })).toMatch("its quote was made for another report");
});

test("a pinned AK shuts out another vTPM that is started under the VM's id", async () => {
  const pin = sha256(machine.ak.publicKey.export({ format: "der", type: "spki" }));
  const pinned = { ...machine, pins: { ...machine.pins, ak: pin.toString("hex") } };
  const fields = (_, nonce) => {
    const report = hclReport(chip, machine.id, ak.publicKey, nonce);
    return { hclReport: report, ...ak.quote(reportDigest(report)) };
  };
  expect(await outcome(pinned)).toBe("accepted");
  expect(await outcome(machine, { fields })).toBe("accepted");
  expect(await outcome(pinned, { fields })).toMatch("its ak is");
});

test("the claims count only from the pinned firmware, and a record must pin it", async () => {
  expect(await outcome(machine, { report: (it) => it.fill(1, 0x90, 0xc0) })).toMatch(
    "its measurement is",
  );
  await expect(brokerFor({ ...machine, pins: { image: IMAGE_PIN } })).rejects.toThrow(
    "by measurement and image",
  );
});
