// Evidence from real hardware belongs to other projects, so it is not in this one. EVIDENCE_FOLDER
// names a folder that has it, as README.md beside this file describes.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { verifyHclReport } from "../../shared/attestation/azure-snp/issuer.ts";
import { parseReport } from "../../shared/attestation/sev-snp/report.ts";
import { floorsOf } from "../../shared/attestation/sev-snp/terms.ts";
import { verifyReport } from "../../shared/attestation/sev-snp/verify.ts";
import { measureBoot } from "../../shared/attestation/tpm/boot.ts";
import { verifyQuote } from "../../shared/attestation/tpm/quote.ts";
import { extended } from "../support/evidence/boot.ts";
import { sized } from "../support/evidence/tpm.ts";

const folder = process.env.EVIDENCE_FOLDER;
const NOW = Date.parse("2026-12-01");
const ANY = { bootloader: 0, tee: 0, snp: 0, microcode: 0, fmc: 0 };
const floors = (minTcb = {}) =>
  floorsOf(["milan", "genoa", "turin"].map((ark) => ({ ark, minTcb: { ...ANY, ...minTcb } })));

const read = (path) => readFileSync(join(folder, path));
const decode = (value, encoding) => Buffer.from(value, encoding);
const certificatesIn = (pem) =>
  Array.from(`${pem}`.matchAll(/BEGIN CERTIFICATE-+([^-]+)/g), ([, it]) => decode(it, "base64"));

function chainOf(vek, product) {
  const [ask, ark] = certificatesIn(read(`amd/${product}.pem`));
  return { vek, ask, ark };
}

function verify(report, vek, product, { now = NOW, vmpl = 0, minTcb = {} } = {}) {
  const chain = chainOf(read(`snp/${vek}.der`), product);
  return verifyReport(
    parseReport(read(`snp/${report}.bin`)),
    chain,
    { floors: floors(minTcb), vmpl },
    now,
  );
}

describe.skipIf(!folder)("recorded evidence", () => {
  test("a Milan report verifies, down to its own TCB and no higher", async () => {
    const minTcb = { bootloader: 3, snp: 8, microcode: 115 };
    await verify("milan-report", "milan-vcek", "milan", { minTcb });
    await expect(
      verify("milan-report", "milan-vcek", "milan", { minTcb: { snp: 9 } }),
    ).rejects.toThrow("snp version is 8");
  });

  test("a VLEK's report verifies at its own VMPL, while its certificate lasts", async () => {
    const vlek = (options) => verify("vlek-report", "vlek", "milan-vlek", options);
    const now = Date.parse("2025-06-01");
    await vlek({ now, vmpl: 1 });
    await expect(vlek({ now })).rejects.toThrow("its VMPL is 1");
    await expect(vlek({ vmpl: 1 })).rejects.toThrow("has expired");
  });

  test.each([
    ["milan-debug-report", "milan-debug-vcek", "milan", "allows debugging"],
    ["milan-report", "milan-debug-vcek", "milan", "not the VCEK"],
    ["milan-report", "milan-vcek", "genoa", "its ASK did not issue"],
    ["milan-report", "milan-vcek", "turin", "its ASK did not issue"],
  ])("%s with %s under %s is refused", (report, vek, product, reason) =>
    expect(verify(report, vek, product)).rejects.toThrow(reason),
  );

  test.each([
    ["snp-v1", "milan", "26f8bc30-774e-4290-8e7a-535f3b672aee"],
    ["snp-v2", "milan", "7df7b373-b947-4aaa-96e5-c358f2a03d20"],
    ["snp-genoa", "genoa", "390cbcf5-6c67-4d9b-98ef-c3f1699cc8fc"],
  ])("Azure's %s verifies from AMD's root to its PCRs", async (name, product, id) => {
    const json = JSON.parse(read(`azure/${name}.json`));
    const { message, signature, pcrs } = json.tpm_quote ?? json.quote;
    const vek = certificatesIn(json.vcek)[0] ?? decode(json.vcek, "base64");
    const hclReport = decode(json.hcl_report ?? json.report, "base64");
    const vm = await verifyHclReport({ hclReport, ...chainOf(vek, product) }, floors(), NOW);
    expect(vm.userData).toMatch(/^[\da-f]{128}$/);
    expect(vm).toMatchObject({ id, measurement: hclReport.toString("hex", 176, 224) });

    const quote = {
      quote: decode(message, "hex"),
      signature: Buffer.concat([decode("0014000b", "hex"), sized(decode(signature, "hex"))]),
      pcrs: Buffer.concat(pcrs.map((it) => decode(it, "hex"))),
    };
    const nonce = quote.quote.subarray(44, 44 + quote.quote.readUInt16BE(42));
    expect((await verifyQuote(quote, vm.ak, nonce)).get(4)).toEqual(decode(pcrs[4], "hex"));
    await expect(verifyQuote(quote, vm.ak, Buffer.alloc(32))).rejects.toThrow("nonce");
  });

  test("an HCL report with another chip's VCEK is refused", () => {
    const [vek, ask, ark] = certificatesIn(read("azure/hcl-snp-certs.pem"));
    const evidence = { hclReport: read("azure/hcl-snp.bin"), vek, ask, ark };
    return expect(verifyHclReport(evidence, floors(), NOW)).rejects.toThrow("not the VCEK");
  });

  // These digests are what tpm2_eventlog prints for each log.
  test.each([
    [
      "ubuntu-2404-sevsnp",
      "abe8b3fa6aecb36c2fd93c6f6edde661c21b353d007410a2739d69bfa7e1b9be",
      [
        "724de6844dd0fe618ba5776c7bca0728be38a6544e24e44ef259b987b7abce80",
        "5e8cb75acdf8e09e5fc14cc2d6ce0c2288af208976d97309851c661e91ec1e03",
      ],
    ],
    [
      "coreos-36",
      "b465254355b722692d82ff3d46500d73f05cd56fb0d643d32cd9df100c78abb3",
      [
        "2d78d880ab1b08b8757b5bdd52104ae1fc38421e22b1e7a18d84e3c6000dc305",
        "2f6f09a3f9c04e282381acc195f5a1d78e5baf910da4de02753551424b777d6c",
      ],
    ],
  ])("the event log of %s replays to its PCR 4", async (name, pcr4, programs) => {
    const { image } = await measureBoot(
      new Map([[4, decode(pcr4, "hex")]]),
      read(`eventlog/${name}.bin`),
    );
    expect(image).toBe(extended(programs.map((it) => decode(it, "hex"))).toString("hex"));
  });
});
