import { expect, test } from "vitest";
import { openingsIn } from "../../infra/cli/measure/command-line.ts";
import { efiProgram, UKI_SECTIONS } from "../support/evidence/efi.ts";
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

const SAFE = "systemd.import_credentials=no efi=noruntime nohibernate";
const IN_MEMORY = `${SAFE} rdinit=/sbin/init`;
const VOLATILE = `${SAFE} systemd.volatile=overlay systemd.gpt_auto=no rd.shell=0`;
const VERITY = `${VOLATILE} roothash=00`;
const NO_ROOT = "root file system is outside the pins";
const PLAIN_BOOT = { hasSecureBoot: false, hasIgnition: false };

test.each([
  IN_MEMORY,
  `\t${IN_MEMORY.replaceAll(" ", "\t")} a="b root=c"\r\n`,
  `${IN_MEMORY} systemd.debug_shell=no`,
  `${VERITY} systemd.verity_root_options=panic-on-corruption`,
  VERITY,
  `${VERITY} root=/dev/mapper/root`,
  `${VOLATILE} usrhash=00 root=tmpfs`,
])("the pins protect an image with %j", (line) => expect(openingsIn(line, PLAIN_BOOT)).toEqual([]));

test.each([
  ...VOLATILE.split(" ").map((word) => [VERITY.replace(word, ""), `needs ${word}`]),
  [`${IN_MEMORY} efi=debug,runtime`, "needs efi=noruntime"],
  [`${IN_MEMORY} rd.systemd.import-credentials=1`, "needs systemd.import_credentials=no"],
  [IN_MEMORY.replace("nohibernate", 'a="b nohibernate c"'), "needs nohibernate"],
  [`-- ${IN_MEMORY}`, "has --"],
  [`name=o'brien ${IN_MEMORY}`, "no single quote"],
  ...["\u00a0", "\n"].map((gap) => [`quiet${gap}${IN_MEMORY}`, "one line of ASCII"]),
  ...["systemd.debug_shell", "rd.systemd.debug-shell=ttyS0", "rd.break=mount"].map((word) => [
    `${IN_MEMORY} ${word}`,
    `"${word}", which opens a root shell`,
  ]),
  [SAFE, NO_ROOT],
  [`${IN_MEMORY} mount.usr=/dev/vda`, NO_ROOT],
  [`${VERITY} systemd.verity_root_options=ignore-zero-blocks,ignore-corruption`, NO_ROOT],
  [`${VERITY} rdinit=/init systemd.verity=no`, NO_ROOT],
  [`${IN_MEMORY} root=/dev/vda`, NO_ROOT],
  [`${VERITY} root=/dev/vda`, NO_ROOT],
  [`${VERITY} mount.usr=/dev/vda`, NO_ROOT],
  [`${VERITY} rd.systemd.verity=0`, NO_ROOT],
  [`${VOLATILE} roothash=`, NO_ROOT],
  [`${VOLATILE} usrhash=00 root=/dev/vda`, NO_ROOT],
])("the pins do not protect an image with %j", (line, opening) =>
  expect(openingsIn(line, PLAIN_BOOT)).toEqual([expect.stringContaining(opening)]),
);

test("the pins do not protect an image whose command line the kernel cuts short", () =>
  expect(openingsIn(IN_MEMORY.padStart(2048), PLAIN_BOOT).join()).toContain("passes 2047 bytes"));

test("a root in memory must not look for partitions if it can read EFI variables", () => {
  const [line, facts] = [IN_MEMORY.replace("efi=noruntime", ""), { hasSecureBoot: true }];
  expect(openingsIn(line, facts)).toEqual([expect.stringContaining("needs systemd.gpt_auto=no")]);
  expect(openingsIn(`${line} systemd.gpt_auto=no`, facts)).toEqual([]);
});

test("Secure Boot and Ignition each excuse only their own opening", async () => {
  const image = uki({ ".cmdline": "systemd.import_credentials=no nohibernate root=/dev/vda" });
  const secureBoot = ["--secure-boot-pcr7", `0x${"AB".repeat(32)}`];
  const refusal = (reason) => ({ code: 1, stdout: "", stderr: expect.stringMatching(reason) });
  expect(await measure(image)).toMatchObject(refusal(/SystemdOptions.*outside the pins/));
  expect(await measure(image, "--ignition")).toMatchObject(refusal("SystemdOptions"));
  expect(await measure(image, ...secureBoot)).toMatchObject(refusal(NO_ROOT));
  expect((await pinsOf(image, "--ignition", ...secureBoot)).pcr7).toEqual(["ab".repeat(32)]);
  expect((await measure(image, "--ignition", "--secure-boot-pcr7", "")).code).toBe(2);
});

test("the command line that counts is the first profile's", async () => {
  const [first, second, line] = [
    { ".profile": "ID=a" },
    { ".profile ": "ID=b" },
    { ".cmdline ": "quiet" },
  ];
  expect((await measure(uki({ ...first, ...line, ...second }))).code).toBe(1);
  expect((await measure(uki({ ...first, ...second, ...line }))).code).toBe(0);
});

test.each([
  ["text", "no program at all", "is not an EFI program"],
  ["a bare kernel", UKI_SECTIONS[".linux"], "is not a unified kernel image"],
  ["an old stub", uki({ ".sdmagic": "systemd-stub 249" }), "252 or later"],
  ["a new stub", uki({ ".sdmagic": "systemd-stub 261" }), "an initramfs that no pin covers"],
  ["an image with no initramfs", efiProgram(WITHOUT_INITRD), "no initramfs"],
  ["a byte order mark", uki({ ".cmdline": `\ufeff${IN_MEMORY}` }), "one line of ASCII"],
  ["half a file", uki().subarray(0, 2000), "is cut short"],
])("%s is refused", async (_, input, reason) =>
  expect(await measure(input)).toMatchObject({
    code: 1,
    stdout: "",
    stderr: expect.stringContaining(reason),
  }),
);
