import { describe, expect, test } from "vitest";
import {
  CALLING,
  event,
  eventLogOf,
  extended,
  GOOD_BOOT,
  IMAGE_PIN,
  KERNEL,
  OTHER,
  RETURNING,
  SEPARATOR,
  UKI,
} from "../support/evidence/boot.ts";
import { createMachine } from "../support/evidence/machines.ts";
import { amd, brokerFor, outcome } from "../support/evidence/outcome.ts";
import { createAk } from "../support/evidence/tpm.ts";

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
