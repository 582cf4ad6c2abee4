import { describe, expect, test } from "vitest";
import {
  createAmd,
  extension,
  IS_CA,
  SIGNS_CERTIFICATES,
  TCB,
  TURIN_TCB,
} from "../support/evidence/amd.ts";
import { OTHER } from "../support/evidence/boot.ts";
import { createMachine } from "../support/evidence/machines.ts";
import { amd, brokerFor, outcome } from "../support/evidence/outcome.ts";

const rival = createAmd();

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
