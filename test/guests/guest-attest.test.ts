import { createPublicKey, randomUUID } from "node:crypto";
import { readFile } from "node:fs/promises";
import { afterAll, expect, test } from "vitest";
import { closeTpm } from "../../infra/guest/attest/close.ts";
import { reportIn, sevSnpEvidence } from "../../infra/guest/attest/sev-snp.ts";
import { EvidenceSource } from "../../infra/guest/attest/source.ts";
import { Tpm } from "../../infra/guest/attest/tpm.ts";
import { evidenceFrom } from "../../infra/guest/credential.ts";
import { fetchInstanceData } from "../../infra/guest/exchange.ts";
import { startBroker } from "../support/broker.ts";
import { folderOf, marked } from "../support/catalog.ts";
import {
  certificateTable,
  createAmd,
  hclReport,
  LAUNCH,
  metadataAnswer,
} from "../support/evidence/amd.ts";
import { IMAGE_PIN } from "../support/evidence/boot.ts";
import { attest, createMachine, entriesFor, register } from "../support/evidence/machines.ts";
import { writeFiles } from "../support/files.ts";
import { CLI, outputOf } from "../support/process.ts";
import { startStandIn } from "../support/server.ts";
import { startBootedTpm } from "../support/swtpm.ts";

const amd = createAmd();
const broker = await startBroker({
  settings: { BOOTSEAL_ATTESTATION: JSON.stringify(entriesFor(amd)) },
});
afterAll(() => broker.stop());
await broker.publish(marked("first"));

/** A software TPM after a good boot, and the agent's view of it. */
async function bootedTpm() {
  const swtpm = await startBootedTpm();
  return { ...swtpm, hardware: { tpm: new Tpm(swtpm.transmit), eventLog: swtpm.eventLog } };
}

async function registerTpm({ at }) {
  const id = (await outputOf([...CLI, "tpm-id", at("ek-rsa2048.crt")])).trim();
  await register(broker, { id, preset: "tpm", pins: { image: IMAGE_PIN } }, "a secret");
}

const sourceFor = (preset, hardware) => evidenceFrom(new EvidenceSource(preset, hardware));
async function userDataFrom(source, url = broker.url) {
  const attempt = { url, trust: broker.keys.trust, signal: AbortSignal.timeout(60_000) };
  return atob((await fetchInstanceData(attempt, source)).claims["user-data"]);
}

test.each(["stored", "derived"])(
  "with a %s EK, the agent attests as often as it must, until it closes the TPM",
  async (ek) => {
    await using tpm = await bootedTpm();
    if (ek === "derived") await tpm.tool("evictcontrol -c 0x81010001");
    const source = sourceFor("tpm", tpm.hardware);
    await expect(userDataFrom(source)).rejects.toMatchObject({ code: "unreachable" });
    await registerTpm(tpm);
    // A TPM has room for three sessions, so this would fail if one were left open.
    for (let count = 0; count < 5; count++) expect(await userDataFrom(source)).toBe("a secret");
    await closeTpm(tpm.hardware.tpm);
    await expect(userDataFrom(source)).rejects.toThrow(/403: .*its pcr8 is/);
  },
);

test("the agent refuses a reply whose seal is damaged or missing", async () => {
  await using tpm = await bootedTpm();
  await registerTpm(tpm);
  const source = sourceFor("tpm", tpm.hardware);
  const header = (fields) => (parts) =>
    parts.with(0, Buffer.from(JSON.stringify(fields)).toString("base64url"));
  for (const change of [
    header({}),
    header({ tpm: 1 }),
    header({ tpm: "AAAA" }),
    (it) => it.with(3, it[3].slice(4)),
    () => [],
  ]) {
    await using relay = await startStandIn(async (_, body) => {
      const response = await broker.request("/instance-data", { method: "POST", body });
      return change((await response.text()).split(".")).join(".");
    });
    await expect(userDataFrom(source, relay.url)).rejects.toMatchObject({
      code: "malformed-reply",
    });
  }
  expect(await userDataFrom(source)).toBe("a secret");
});

test("on a TPM that is set up like Azure's, the agent attests until it closes the TPM", async () => {
  await using tpm = await bootedTpm();
  const attributes = "fixedtpm|fixedparent|sensitivedataorigin|userwithauth|restricted|sign";
  await tpm.tool(`createprimary -C e -G rsa2048:rsassa-sha256:null -a '${attributes}' -c ak.ctx`);
  await tpm.tool(
    "evictcontrol -c ak.ctx 0x81000003 && tpm2_readpublic -c 0x81000003 -f pem -o ak.pem",
  );
  const [id, chip] = [randomUUID(), amd.createChip()];
  const ak = createPublicKey(await readFile(tpm.at("ak.pem")));
  await tpm.tool("nvdefine 0x01400001 -s 2048 -a 'ownerread|ownerwrite'");
  // This plays Azure's firmware, whose first answer to each request is still the report before it.
  let report = hclReport(chip, id, ak, Buffer.alloc(32));
  tpm.hardware.tpm.readIndex = async function (index) {
    await writeFiles(tpm.folder, { report });
    await tpm.tool("nvwrite 0x01400001 -C o -i report && tpm2_nvread 0x01400002 -C o -o asked");
    report = hclReport(chip, id, ak, await readFile(tpm.at("asked")));
    return Tpm.prototype.readIndex.call(this, index);
  };
  await using imds = await startStandIn(({ url, headers }) =>
    url === "/metadata/THIM/amd/certification" && headers.metadata === "true"
      ? metadataAnswer(chip.chain)
      : { status: 404 },
  );

  await register(
    broker,
    { id, preset: "azure-snp", pins: { image: IMAGE_PIN, measurement: LAUNCH } },
    "a secret",
  );
  const source = sourceFor("azure-snp", { ...tpm.hardware, imds: imds.url });
  expect(await userDataFrom(source)).toBe("a secret");
  await closeTpm(tpm.hardware.tpm);
  await expect(userDataFrom(source)).rejects.toThrow("its pcr8 is");
});

/** Plain files stand in for an entry of configfs-tsm, with the report already in place. */
function reportFolder(outblob, certificates, provider = "sev_guest\n") {
  const auxblob = certificateTable(certificates);
  return folderOf({ provider, privlevel_floor: "0\n", outblob, auxblob });
}

test.each(["vcek", "vlek"])(
  "the agent picks the %s that signed an SEV-SNP report",
  async (signer) => {
    const machine = createMachine("sev-snp", amd, amd.createChip({ vlek: signer === "vlek" }));
    await register(broker, machine);
    async function evidence(nonce) {
      const { report, vek, ask, ark } = machine.evidence(nonce);
      const folder = await reportFolder(report, { ark, vlek: ark, vcek: ark, [signer]: vek, ask });
      const gathered = await reportIn(folder, nonce);
      expect(await readFile(`${folder}/inblob`)).toEqual(report.subarray(0x50, 0x90));
      expect(await readFile(`${folder}/privlevel`, "utf8")).toBe("0\n");
      return gathered;
    }
    expect((await attest(broker, { ...machine, evidence })).sub).toBe(machine.id);
  },
);

test("the agent says what an SEV-SNP guest lacks", async () => {
  const [nonce, report] = [Buffer.alloc(32), Buffer.alloc(1184)];
  await expect(reportIn(await reportFolder(report, { vcek: report }), nonce)).rejects.toThrow(
    "no ASK certificate",
  );
  await expect(reportIn(await reportFolder(report, {}, "tdx_guest\n"), nonce)).rejects.toThrow(
    "not SEV-SNP",
  );
  await expect(sevSnpEvidence({ reports: `${await folderOf({})}/none` }, nonce)).rejects.toThrow(
    "load sev-guest",
  );
});
