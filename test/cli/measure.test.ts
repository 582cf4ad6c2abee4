import { generateKeyPairSync } from "node:crypto";
import { expect, test } from "vitest";
import { efiProgram, UKI_SECTIONS } from "../support/evidence/efi.ts";
import { createTpm } from "../support/evidence/tpm.ts";
import { writeFiles } from "../support/files.ts";
import { bootseal } from "../support/process.ts";
import { scratchFolder } from "../support/scratch.ts";

const uki = (sections = {}, options?) => efiProgram({ ...UKI_SECTIONS, ...sections }, options);
const { ".initrd": _, ...WITHOUT_INITRD } = UKI_SECTIONS;
const measure = (input, ...args) => bootseal(["measure", "-", ...args], { input });
const pinsOf = async (...call) => JSON.parse((await measure(...call, "--json")).stdout);

test("the pins are printed as options, and a signature does not change them", async () => {
  const plain = await measure(uki());
  expect(plain.stdout).toMatch(
    /^(--measurement image=\w{64}\n){2}(--measurement pcr11=\w{64}\n){5}$/,
  );
  expect([plain.code, plain.stderr]).toEqual([0, ""]);
  expect((await measure(uki({}, { signature: Buffer.alloc(64, 1) }))).stdout).toBe(plain.stdout);
});

test("a changed initramfs changes every pin, and a loader changes only the image's", async () => {
  const folder = await scratchFolder("loader");
  await writeFiles(folder, { shim: efiProgram({ ".text": "shim" }) });
  const [plain, changed, loaded] = await Promise.all([
    pinsOf(uki()),
    pinsOf(uki({ ".initrd": "another" })),
    pinsOf(uki(), "--loader", `${folder}/shim`),
  ]);
  expect(new Set([plain, changed, loaded].flatMap((it) => it.image)).size).toBe(6);
  expect(new Set([...plain.pcr11, ...changed.pcr11]).size).toBe(10);
  expect(loaded.pcr11).toEqual(plain.pcr11);
});

test("an image with profiles has no one PCR 11", async () =>
  expect(Object.keys(await pinsOf(uki({ ".profile": "ID=a" })))).toEqual(["image"]));

test.each([
  ["quiet", "systemd.import_credentials=no"],
  ["systemd.import_credentials=no roothash=00", "efi=noruntime"],
  ["systemd.import_credentials=no efi=noruntime", "do not cover the root file system"],
])("the command line %s gets a warning", async (line, warning) =>
  expect((await measure(uki({ ".cmdline": line }))).stderr).toContain(warning),
);

test.each([
  ["text", "no program at all", "is not an EFI program"],
  ["a bare kernel", UKI_SECTIONS[".linux"], "is not a unified kernel image"],
  ["an old stub", uki({ ".sdmagic": "systemd-stub 249" }), "252 or later"],
  ["an image with no initramfs", efiProgram(WITHOUT_INITRD), "no initramfs"],
  ["half a file", uki().subarray(0, 2000), "is cut short"],
])("%s is refused", async (_, input, reason) =>
  expect(await measure(input)).toMatchObject({
    code: 1,
    stdout: "",
    stderr: expect.stringContaining(reason),
  }),
);

test("tpm-id warns about an EK that is not the usual one", async () => {
  const warningFor = async (key) =>
    (await bootseal(["tpm-id", "-"], { input: key.export({ format: "pem", type: "spki" }) }))
      .stderr;
  expect(await warningFor(generateKeyPairSync("ec", { namedCurve: "P-384" }).publicKey)).toContain(
    "RSA-2048",
  );
  expect(await warningFor(createTpm().publicKey)).toBe("");
});

test("tpm-id reads a key in each form, and refuses other files", async () => {
  const tpm = createTpm();
  const pem = tpm.publicKey.export({ format: "pem", type: "spki" });
  const forms = [
    pem,
    `\ufeff${pem.replaceAll("\n", "\r\n")}\r\n`,
    tpm.publicKey.export({ format: "der", type: "spki" }),
    tpm.evidence(Buffer.alloc(32)).ek,
  ];
  for (const input of forms)
    expect((await bootseal(["tpm-id", "-"], { input })).stdout).toBe(`${tpm.id}\n`);
  expect(await bootseal(["tpm-id", "-"], { input: "hello" })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("must hold an EK's"),
  });
});
