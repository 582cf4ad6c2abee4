import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { onEveryHost } from "../contract/on-every-host.ts";
import { marked } from "../support/catalog.ts";
import { IMAGE_PIN } from "../support/evidence/boot.ts";
import { UKI_SECTIONS } from "../support/evidence/efi.ts";
import { attest, register } from "../support/evidence/machines.ts";
import { unseal } from "../support/evidence/tpm.ts";
import { writeFiles } from "../support/files.ts";
import { CLI, outputOf } from "../support/process.ts";
import { scratchFolder } from "../support/scratch.ts";
import { startBootedTpm } from "../support/swtpm.ts";
import { cacheEntry } from "./support/cache.ts";

const tpm = await startBootedTpm();
afterAll(() => tpm.stop());
await tpm.tool("createek -G ecc -c 0x81010002");

const EKS = { "RSA-2048": "0x81010001", "P-256": "0x81010002", "P-384": "0x81010016" };
const AKS = { ecdsa: "ecc256:ecdsa-sha256:null", rsassa: "rsa2048:rsassa-sha256:null" };
const read = (name) => readFile(tpm.at(name));
const idOf = async (name) => (await outputOf([...CLI, "tpm-id", tpm.at(name)])).trim();

function createAk(algorithm) {
  const attributes = "fixedtpm|fixedparent|sensitivedataorigin|userwithauth|restricted|sign";
  return tpm.tool(`createprimary -C o -G ${algorithm} -a '${attributes}' -c ak.ctx`);
}

/** A guest that has nothing but tpm2-tools. */
async function machineWith(ek, algorithm) {
  await createAk(algorithm);
  await tpm.tool(`readpublic -c ${ek} -o ek && tpm2_readpublic -c ak.ctx -o ak`);

  async function evidence(nonce) {
    await tpm.tool(
      `quote -c ak.ctx -l sha256:all -q ${nonce.toString("hex")} -m quote -s signature -o pcrs -F values -g sha256`,
    );
    const files = ["ek", "ak", "quote", "signature", "pcrs"].map(async (it) => [
      it,
      await read(it),
    ]);
    return {
      ...Object.fromEntries(await Promise.all(files)),
      eventLog: await readFile(tpm.eventLog),
    };
  }

  async function activate(wrapped) {
    await writeFile(
      tpm.at("wrapped"),
      Buffer.concat([Buffer.from("badcc0de00000001", "hex"), wrapped]),
    );
    const activation = `activatecredential -c ak.ctx -C ${ek} -i wrapped -o secret`;
    // The P-384 EK needs no policy session.
    await tpm.tool(
      ek === EKS["P-384"]
        ? activation
        : `startauthsession --policy-session -S session && tpm2_policysecret -S session -c e && tpm2_${activation} -P session:session && tpm2_flushcontext session`,
    );
    return read("secret");
  }

  const id = await idOf("ek");
  return {
    id,
    preset: "tpm",
    pins: { image: IMAGE_PIN },
    evidence,
    unseal: (it) => unseal(it, activate),
  };
}

onEveryHost(
  { settings: { BOOTSEAL_ATTESTATION: '[{"name": "tpm", "preset": "tpm"}]' } },
  (broker) => {
    beforeAll(() => broker.publish(marked("first")));

    test.each([
      ["RSA-2048", "ecdsa"],
      ["P-256", "rsassa"],
      ["P-384", "ecdsa"],
    ])("tpm2-tools attests with the %s EK and an %s quote, and opens the reply", async (ek, ak) => {
      const machine = await machineWith(EKS[ek], AKS[ak]);
      await register(broker, machine, "a secret");
      expect(atob((await attest(broker, machine))["user-data"])).toBe("a secret");
    });

    test("the TPM does not open a reply for an AK other than the one that was quoted with", async () => {
      const machine = await machineWith(EKS["P-384"], AKS.ecdsa);
      await register(broker, machine);
      const withOtherAk = (reply) => createAk(AKS.rsassa).then(() => machine.unseal(reply));
      await expect(attest(broker, { ...machine, unseal: withOtherAk })).rejects.toThrow(
        "integrity check failed",
      );
      await tpm.tool("flushcontext -t");
    });
  },
);

test.each([
  ["RSA-2048", "ek-rsa2048.crt", "0x1c00002"],
  ["P-384", "ek-secp384r1.crt", "0x1c00016"],
])("every form of the %s EK gives one id", async (ek, certificate, index) => {
  for (const form of ["tss", "pem", "der"])
    await tpm.tool(`readpublic -c ${EKS[ek]} -f ${form} -o ek.${form}`);
  await tpm.tool(`nvread ${index} -o ek.nv`);
  await outputOf(["openssl", "x509", "-inform", "der", "-in", certificate, "-out", "ek.crt"], {
    cwd: tpm.folder,
  });
  const ids = await Promise.all(
    [certificate, "ek.nv", "ek.crt", "ek.tss", "ek.pem", "ek.der"].map(idOf),
  );
  expect([...new Set(ids)]).toEqual([
    (await outputOf(["sha256sum", tpm.at("ek.der")])).slice(0, 64),
  ]);
});

test("systemd-measure predicts the same PCR 11 as measure, in each phase", async () => {
  const cwd = await scratchFolder("uki");
  const stub = join(
    await cacheEntry("systemd-boot-efi-bookworm"),
    "usr/lib/systemd/boot/efi/linuxx64.efi.stub",
  );
  // Any EFI program can stand for the kernel. The sections are in no order, and of odd sizes.
  const sections = {
    initrd: "i".repeat(70_001),
    cmdline: UKI_SECTIONS[".cmdline"],
    linux: await readFile(stub),
    osrel: "ID=test\n",
    pcrpkey: "a key",
    splash: "a picture",
  };
  await writeFiles(cwd, sections);
  const names = Object.keys(sections);
  const added = names.flatMap((it, at) => [
    "--add-section",
    `.${it}=${it}`,
    "--change-section-vma",
    `.${it}=${(at + 1) * 0x100000}`,
  ]);
  await outputOf(["objcopy", ...added, stub, "uki.efi"], { cwd });

  const phases = ["enter-initrd", "leave-initrd", "sysinit", "ready"];
  const paths = [0, 1, 2, 3, 4].map((count) => `--phase=${phases.slice(0, count).join(":")}`);
  const inputs = names.map((it) => `--${it}=${it}`);
  const theirs = await outputOf(
    ["/usr/lib/systemd/systemd-measure", "calculate", "--bank=sha256", ...inputs, ...paths],
    { cwd },
  );
  const ours = JSON.parse(await outputOf([...CLI, "measure", "uki.efi", "--json"], { cwd }));
  expect(ours.pcr11).toEqual(theirs.match(/[\da-f]{64}/g));
});
