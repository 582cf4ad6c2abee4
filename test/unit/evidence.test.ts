import { describe, expect, test } from "vitest";
import { parseIssuers } from "../../shared/attestation/setting.ts";
import { marked } from "../support/catalog.ts";
import {
  createAmd,
  extension,
  hclReport,
  IS_CA,
  LAUNCH,
  SIGNS_CERTIFICATES,
  TCB,
  TURIN_TCB,
} from "../support/evidence/amd.ts";
import {
  CALLING,
  event,
  eventLogOf,
  extended,
  GOOD_BOOT,
  IMAGE_PIN,
  KERNEL,
  RETURNING,
  SEPARATOR,
  sha256,
  UKI,
} from "../support/evidence/boot.ts";
import { attest, createMachine, entriesFor, register } from "../support/evidence/machines.ts";
import { AK_ATTRIBUTES, createAk } from "../support/evidence/tpm.ts";
import { inProcessBroker } from "../support/in-process.ts";

const OTHER = sha256("something else");
const [amd, rival] = [createAmd(), createAmd()];

async function brokerFor(machine, fields = {}) {
  const entries = entriesFor(amd).map((it) =>
    it.preset === machine.preset ? { ...it, ...fields } : it,
  );
  const broker = await inProcessBroker({
    settings: { BOOTSEAL_ATTESTATION: JSON.stringify(entries) },
  });
  await broker.publish(marked("first"));
  await register(broker, machine);
  return broker;
}

/** Attests, and says "accepted" or why not. `fields` replaces some of the evidence. */
async function outcome(
  machine,
  { issuer = {}, fields = (_evidence, _nonce) => ({}), ...options } = {},
) {
  const evidence = (nonce) => {
    const honest = machine.evidence(nonce, options);
    return { ...honest, ...fields(honest, nonce) };
  };
  return attest(await brokerFor(machine, issuer), { ...machine, evidence }).then(
    () => "accepted",
    ({ message }) => message,
  );
}

describe.each(["tpm", "azure-snp"])("the boot of %s", (preset) => {
  const machine = createMachine(preset, amd);
  const boot = (changes) => ({ boot: { ...GOOD_BOOT, ...changes } });
  const patched = (offset, byte) => ({ quote: { edit: (it) => it.with(offset, byte) } });
  const EVIL_FIRST = [CALLING, SEPARATOR, OTHER, UKI, KERNEL];

  test.each([
    [
      "a boot device that fails first",
      boot({ 4: [CALLING, SEPARATOR, RETURNING, CALLING, UKI, KERNEL] }),
      "accepted",
    ],
    ["other firmware", boot({ 0: [OTHER], 1: [OTHER] }), "accepted"],
    ["a program before the image", boot({ 4: EVIL_FIRST }), "its image is"],
    ["a program after the image", boot({ 4: [...GOOD_BOOT[4], OTHER] }), "its image is"],
    [
      "the image's kernel, started by the firmware",
      boot({ 4: [CALLING, SEPARATOR, UKI, RETURNING, CALLING, KERNEL] }),
      "its image is",
    ],
    [
      "the image and its kernel as two SysPrep programs",
      boot({ 4: [UKI, KERNEL] }),
      "before the boot options",
    ],
    [
      "a separator that a program adds later",
      boot({ 4: [CALLING, UKI, KERNEL, SEPARATOR] }),
      "before the boot options",
    ],
    [
      "an event with endless digests",
      { fields: () => ({ eventLog: Buffer.concat([eventLogOf({}), event(4, UKI).with(8, 3)]) }) },
      "more digests than",
    ],
    ["no program", boot({ 4: [CALLING, SEPARATOR] }), "shows no EFI program"],
    ["an added argument", boot({ 12: [OTHER] }), /its pcr12 is .* command line/],
    ["an extension to the initramfs", boot({ 13: [OTHER] }), "its pcr13 is"],
    ["an EFI driver", boot({ 2: [OTHER, SEPARATOR] }), "its pcr2 is"],
    ["a second attestation", boot({ 8: [OTHER] }), /its pcr8 is .* earlier attestation/],
    [
      "a quote without PCR 12",
      { quote: { indexes: [2, 4, 8, 13] } },
      "lacks the measurement pcr12",
    ],
    ["a quote without PCR 4", { quote: { indexes: [2, 8, 12, 13] } }, "leaves out PCR 4"],
    [
      "a good boot's log",
      { ...boot({ 4: EVIL_FIRST }), fields: () => ({ eventLog: eventLogOf(GOOD_BOOT) }) },
      "does not lead to",
    ],
    [
      "a program that the log calls the firmware's own action",
      {
        ...boot({ 4: [SEPARATOR, OTHER, UKI, KERNEL] }),
        fields: () => ({
          eventLog: Buffer.concat([
            eventLogOf({ 4: [SEPARATOR] }),
            event(4, OTHER, 0x80000007, "Calling EFI Application from Boot Option"),
            event(4, UKI),
            event(4, KERNEL),
          ]),
        }),
      },
      "its image is",
    ],
    [
      "a program that the log says was not extended",
      {
        ...boot({ 4: [OTHER, UKI, KERNEL] }),
        fields: () => ({
          eventLog: Buffer.concat([
            eventLogOf({}),
            event(4, OTHER, 3),
            event(4, UKI),
            event(4, KERNEL),
          ]),
        }),
      },
      "does not lead to",
    ],
    ["a log with endless events", boot({ 4: Array(257).fill(CALLING) }), /400.*over 256 events/],
    [
      "a good boot's PCRs",
      { ...boot({ 12: [OTHER] }), fields: (_, nonce) => ({ pcrs: machine.evidence(nonce).pcrs }) },
      "not the ones that were quoted",
    ],
    [
      "a good boot's quote",
      {
        ...boot({ 12: [OTHER] }),
        fields: ({ signature }, nonce) => ({ ...machine.evidence(nonce), signature }),
      },
      "not signed by",
    ],
    [
      "a quote by another key",
      { fields: (_, nonce) => createAk(preset === "tpm" ? "ec" : "rsa").quote(nonce) },
      "not signed by",
    ],
    ["signed data that the TPM did not write", patched(0, 0), "is not a TPM's quote"],
    ["another kind of statement", patched(5, 0x17), "is not a TPM's quote"],
    ["the SHA-1 bank", patched(-39, 4), "SHA-256 bank"],
    ["two selections", patched(-41, 2), "SHA-256 bank"],
  ])("%s", async (_, options, expected) =>
    expect(await outcome(machine, options)).toMatch(expected),
  );

  test("a pin of the issuer's or the record's takes the place of a default", async () => {
    const rom = boot({ 2: [OTHER, SEPARATOR] });
    const measurement = { pcr2: extended(rom.boot[2]).toString("hex") };
    expect(await outcome(machine, { ...rom, issuer: { measurement } })).toBe("accepted");
    const pinned = { ...machine, pins: { ...machine.pins, ...measurement } };
    expect(await outcome(pinned, rom)).toBe("accepted");
    expect(await outcome(pinned)).toMatch("its pcr2 is");
  });

  test.each([
    [{ image: undefined, pcr11: IMAGE_PIN }, "must pin the image"],
    [{ pcr8: IMAGE_PIN }, "pcr8 must be 64 zeros"],
    [{ pcr16: IMAGE_PIN }, "no measurement"],
  ])("a record with %o is refused", (pins, reason) =>
    expect(brokerFor({ ...machine, pins: { ...machine.pins, ...pins } })).rejects.toThrow(reason),
  );
});

describe("a TPM's keys", () => {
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
    expect(await withAk(createAk("ec", AK_ATTRIBUTES | (1 << 17)))).toMatch(
      "both sign and decrypt",
    ));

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
    expect(await outcome({ ...machine, unseal: other.unseal }, { fields })).toMatch(/oaep/i);
    expect(await outcome(machine, { fields })).toMatch("another AK");
  });
});

describe.each(["sev-snp", "azure-snp"])("the report of %s", (preset) => {
  const machine = createMachine(preset, amd);
  const set = (offset, ...bytes) => ({ report: (it) => it.set(bytes, offset) });
  const floor = (tcb) => ({ issuer: { roots: amd.roots({ ...TCB, ...tcb }) } });
  const ask = (...how) => ({ fields: () => ({ ask: amd.askWith(...how) }) });

  test.each([
    ["debugging", set(0x0a, 0x0b), "allows debugging"],
    ["a migration agent", set(0x0a, 0x07), "migration agent"],
    ["a lower privilege level", set(0x30, 2), "its VMPL is 2, not 0"],
    ["a report that the host asked for", set(0x30, 255, 255, 255, 255), "its VMPL is 4294967295"],
    ["an unknown version", set(0, 6), "unknown version 6"],
    ["no signing key", set(0x48, 7 << 2), "neither a VCEK nor a VLEK"],
    ["a VCEK in the place of a VLEK", set(0x48, 1 << 2), "not the VLEK"],
    ["another chip's id", set(0x1a0, ...OTHER), "not the VCEK"],
    ["a masked chip id", set(0x1a0, ...Buffer.alloc(64)), "accepted"],
    ["more data after the digest", set(0x8f, 1), /nonce|not the ones that its report/],
    [
      "a TCB above its certificate's",
      set(0x186, 99),
      "snp version is not the one in its certificate",
    ],
    ["a launch under older firmware", set(0x1f6, 23), "snp version is 23, which is below minTcb"],
    ["a TCB above the floor", floor({ snp: 1, microcode: 1 }), "accepted"],
    ...Object.entries(TCB).map(([part, it]) => [
      `too low a version of ${part}`,
      floor({ [part]: it + 1 }),
      `its ${part} version is ${it}, which is below`,
    ]),
    [
      "another chip's certificate",
      { ...set(0x1a0, ...Buffer.alloc(64)), fields: () => amd.createChip().chain },
      "not signed by its VCEK",
    ],
    ["an ASK that is no CA", ask([SIGNS_CERTIFICATES]), "did not issue its VCEK"],
    [
      "an ASK that may not sign certificates",
      ask([IS_CA, extension("551d0f", [3, 2, 7, 0x80])]),
      "did not issue its VCEK",
    ],
    [
      "an ASK that has expired",
      ask([IS_CA, SIGNS_CERTIFICATES], { until: "2021" }),
      "its ASK has expired",
    ],
  ])("%s", async (_, options, expected) =>
    expect(await outcome(machine, options)).toMatch(expected),
  );

  test.each([
    ["a VLEK", { vlek: true }, "accepted"],
    ["an expired VCEK", { dates: { until: "2021" } }, "has expired"],
    ["a VCEK from the future", { dates: { from: "2089" } }, "not valid yet"],
    [
      "an unknown critical extension",
      { extensions: [extension("2a03", [5, 0], true)] },
      "of AMD's form",
    ],
    ["a repeated extension", { extensions: [IS_CA, IS_CA] }, "of AMD's form"],
    ["Turin's TCB, with no floor for fmc", { tcb: TURIN_TCB }, "fmc version, which minTcb lacks"],
  ])("%s", async (_, chip, expected) =>
    expect(await outcome(createMachine(preset, amd, amd.createChip(chip)))).toMatch(expected),
  );

  test("Turin's TCB is read in its own order", async () => {
    const turin = createMachine(preset, amd, amd.createChip({ tcb: TURIN_TCB }));
    expect(await outcome(turin, floor({ fmc: 2 }))).toBe("accepted");
    expect(await outcome(turin, floor({ fmc: 3 }))).toMatch("its fmc version is 2");
  });

  test("another CA's chain is refused at whichever link it is joined to the pinned one", async () => {
    const forged = createMachine(preset, rival);
    const { ark, ask } = amd.createChip().chain;
    expect(await outcome(forged)).toMatch("not one of the roots");
    expect(await outcome(forged, { fields: () => ({ ark }) })).toMatch("did not issue its ASK");
    expect(await outcome(forged, { fields: () => ({ ark, ask }) })).toMatch(
      "did not issue its VCEK",
    );
  });
});

test("sev-snp takes another VMPL only if the issuer names it", async () => {
  const machine = createMachine("sev-snp", amd);
  const issuer = { vmpl: 2 };
  expect(await outcome(machine, { issuer, report: (it) => it.set([2], 0x30) })).toBe("accepted");
  expect(await outcome(machine, { issuer })).toMatch("its VMPL is 0, not 2");
});

test("the id of every VM without HOST_DATA cannot be registered", () =>
  expect(brokerFor({ ...createMachine("sev-snp", amd), id: "0".repeat(64) })).rejects.toThrow(
    "no HOST_DATA",
  ));

describe("Azure's claims", () => {
  const chip = amd.createChip();
  const machine = createMachine("azure-snp", amd, chip);
  const ak = createAk("rsa");

  test("another key cannot be put in them", async () => {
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
      return { hclReport: report, ...ak.quote(sha256(report.subarray(32, 1216))) };
    };
    expect(await outcome(pinned)).toBe("accepted");
    expect(await outcome(machine, { fields })).toBe("accepted");
    expect(await outcome(pinned, { fields })).toMatch("its ak is");
  });

  test("they count only from the pinned firmware, and a record must pin it", async () => {
    expect(await outcome(machine, { report: (it) => it.fill(1, 0x90, 0xc0) })).toMatch(
      "its measurement is",
    );
    await expect(brokerFor({ ...machine, pins: { image: IMAGE_PIN } })).rejects.toThrow(
      "by measurement and image",
    );
  });
});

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
