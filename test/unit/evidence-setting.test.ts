import { expect, test } from "vitest";
import { parseIssuers } from "../../shared/attestation/setting.ts";
import { LAUNCH, TCB } from "../support/evidence/amd.ts";
import { IMAGE_PIN } from "../support/evidence/boot.ts";

const snp = (fields) => ({
  name: "amd",
  preset: "sev-snp",
  roots: [{ ark: "Milan", minTcb: TCB }],
  ...fields,
});

test.each([
  [[snp({ roots: undefined })], "roots: must list each ark"],
  [
    [snp({ roots: [{ ark: "milan", minTcb: { bootloader: 0, tee: 0, snp: 0, microcode: 0 } }] })],
    "all zeros",
  ],
  [[snp({ roots: [] })], "must not be empty"],
  [[snp({ roots: [{ ark: "milan" }] })], "minTcb: must give the lowest"],
  [[snp({ roots: [{ ark: "milan", minTcb: { snp: 24 } }] })], "minTcb.bootloader"],
  [[snp({ roots: [{ ark: "rome", minTcb: TCB }] })], "must be milan, genoa, turin or"],
  [[snp({ roots: [{ ark: "turin", minTcb: TCB }] })], "needs fmc"],
  [[snp({ roots: [...snp().roots, { ark: "milan", minTcb: TCB }] })], "twice"],
  [[snp({ measurement: { image: IMAGE_PIN } })], "no measurement"],
  [[snp({ measurement: { measurement: LAUNCH.slice(2) } })], "96 hex digits"],
  [[snp({ preset: "azure-snp", vmpl: 2 })], 'unknown field "vmpl"'],
  [[{ name: "tpm", preset: "tpm", mustPin: [["pcr11"]] }], 'unknown field "mustPin"'],
  [[{ name: "tpm", preset: "tpm2" }], "trustee, tpm, sev-snp, azure-snp"],
  [[snp(), snp({ name: "again" })], 'two issuers have the preset "sev-snp"'],
])("setting %# is refused", (entries, reason) =>
  expect(parseIssuers(JSON.stringify(entries))).rejects.toThrow(reason),
);
