import { createPublicKey, randomUUID } from "node:crypto";
import { readFile, writeFile } from "node:fs/promises";
import { afterAll, describe, expect, test } from "vitest";
import { requireLoopbackOnly } from "../guests/support/loopback.ts";
import { marked } from "../support/catalog.ts";
import {
  certificateTable,
  createAmd,
  hclReport,
  LAUNCH,
  metadataAnswer,
} from "../support/evidence/amd.ts";
import { IMAGE_PIN } from "../support/evidence/boot.ts";
import { createMachine, entriesFor, register } from "../support/evidence/machines.ts";
import { brokerForFile, proxyForFile } from "../support/file-broker.ts";
import { writeFiles } from "../support/files.ts";
import { honest } from "../support/guest-proxy.ts";
import { AGENTS, CLI, outputOf } from "../support/process.ts";
import { startStandIn } from "../support/server.ts";
import { startBootedTpm } from "../support/swtpm.ts";
import { createAttestingGuest, EVENT_LOG, REPORTS } from "./support/attesting-guest.ts";

const amd = createAmd();
const broker = await brokerForFile(marked("first"), {
  settings: { BOOTSEAL_ATTESTATION: JSON.stringify(entriesFor(amd)) },
});
const proxy = await proxyForFile(broker);

// The agent asks Azure's fixed address for AMD's chain, so this network routes it to loopback. Giving
// the interface that address would make Node look up only IPv4 addresses, in every other test.
const IMDS = "169.254.169.254";
await requireLoopbackOnly();
await outputOf(["ip", "route", "replace", "local", IMDS, "dev", "lo"]);
/** The last of these is repeated, and an empty one is a 404. */
let chainAnswers = [];
const imds = await startStandIn(
  ({ url, headers }) => {
    const isRight = url === "/metadata/THIM/amd/certification" && headers.metadata === "true";
    const answer = chainAnswers.length > 1 ? chainAnswers.shift() : chainAnswers[0];
    return isRight && answer ? answer : { status: 404 };
  },
  { socket: { host: IMDS, port: 80 } },
);
afterAll(() => imds.stop());

const [PCR_EXTEND, NV_READ_PUBLIC, HCL_REPORT] = [0x182, 0x169, 0x01400001];
const SUCCESS = Buffer.from("80010000000a00000000", "hex");
const codeOf = (command) => command.readUInt32BE(6);
/** Each run ends by closing the TPM. This one stays open for the next. */
const keptOpen = (transmit) => (it) => (codeOf(it) === PCR_EXTEND ? SUCCESS : transmit(it));

async function registerTpm({ at }) {
  const id = (await outputOf([...CLI, "tpm-id", at("ek-rsa2048.crt")])).trim();
  await register(broker, { id, preset: "tpm", pins: { image: IMAGE_PIN } }, "a secret");
}

/** Sets a TPM up as Azure's is, and returns a `transmit` that also plays its firmware. */
async function playAzure(tpm) {
  const attributes = "fixedtpm|fixedparent|sensitivedataorigin|userwithauth|restricted|sign";
  await tpm.tool(`createprimary -C e -G rsa2048:rsassa-sha256:null -a '${attributes}' -c ak.ctx`);
  await tpm.tool(
    "evictcontrol -c ak.ctx 0x81000003 && tpm2_readpublic -c 0x81000003 -f pem -o ak.pem",
  );
  await tpm.tool("nvdefine 0x01400001 -s 2048 -a 'ownerread|ownerwrite'");
  const [id, chip] = [randomUUID(), amd.createChip()];
  const ak = createPublicKey(await readFile(tpm.at("ak.pem")));
  const pins = { image: IMAGE_PIN, measurement: LAUNCH };
  await register(broker, { id, preset: "azure-snp", pins }, "a secret");
  chainAnswers = ["", metadataAnswer(chip.chain)];
  let isFirst = true;
  return async (command) => {
    if (codeOf(command) === NV_READ_PUBLIC && command.readUInt32BE(10) === HCL_REPORT) {
      await tpm.tool("nvread 0x01400002 -C o -o asked");
      // The first answer is still a report from before the request.
      const nonce = isFirst ? Buffer.alloc(32) : await readFile(tpm.at("asked"));
      isFirst = false;
      await writeFiles(tpm.folder, { report: hclReport(chip, id, ak, nonce) });
      await tpm.tool("nvwrite 0x01400001 -C o -i report");
    }
    return tpm.transmit(command);
  };
}

describe.each(Object.entries(AGENTS))("the %s agent", (_, agent) => {
  /** Runs the agent once on a TPM, and then unloads its keys as the kernel would. */
  async function fetchOn(tpm, preset, transmit = tpm.transmit) {
    const files = { [EVENT_LOG]: await readFile(tpm.eventLog) };
    const guest = await createAttestingGuest(agent, broker, files);
    await guest.attachTpm(transmit);
    const outcome = await guest.fetch(preset, { url: proxy.url });
    await tpm.tool("flushcontext -t");
    return outcome;
  }

  test.each(["stored", "derived"])(
    "with a %s EK, attests until it is registered, and then closes the TPM",
    async (ek) => {
      await using tpm = await startBootedTpm();
      if (ek === "derived") await tpm.tool("evictcontrol -c 0x81010001");
      proxy.behave = async (request) => {
        if (proxy.requests.length === 2) await registerTpm(tpm);
        return honest(request);
      };
      expect(await fetchOn(tpm, "tpm")).toBe("a secret");
      expect(proxy.requests).toHaveLength(2);
      expect(await fetchOn(tpm, "tpm")).toMatch(/^1 .*403: .*its pcr8 is/);
    },
  );

  test("refuses a reply whose seal is damaged or missing, and leaves no session open", async () => {
    await using tpm = await startBootedTpm();
    await registerTpm(tpm);
    const header = (fields) => (parts) =>
      parts.with(0, Buffer.from(JSON.stringify(fields)).toString("base64url"));
    const changes = [
      ...[null, {}, { tpm: 1 }, { tpm: "AAAA" }].map(header),
      ...[(it) => it.with(3, it[3].slice(4)), () => []],
    ];
    // A run ends at its third damaged reply. A TPM has room for only three sessions.
    for (const three of [changes.slice(0, 3), changes.slice(3), changes.slice(3)]) {
      proxy.behave = async (it) =>
        three
          .shift()((await honest(it)).split("."))
          .join(".");
      expect(await fetchOn(tpm, "tpm", keptOpen(tpm.transmit))).toMatch(/^1 .*malformed-reply/);
      expect(three).toEqual([]);
    }
    proxy.behave = honest;
    expect(await fetchOn(tpm, "tpm")).toBe("a secret");
  });

  test.each([
    ["is cut short", "8001", "response is cut short"],
    ["refuses", "80010000000a00000101", "with the code 0x101"],
  ])("says so if the TPM %s", async (_, response, reason) => {
    const guest = await createAttestingGuest(agent, broker);
    await guest.attachTpm(() => Buffer.from(response, "hex"));
    expect(await guest.fetch("tpm")).toMatch(new RegExp(`^1 .*${reason}\n$`));
  });

  test("says so if there is no TPM", async () => {
    const guest = await createAttestingGuest(agent, broker);
    expect(await guest.fetch("tpm", { deadline: "1" })).toMatch(/^3 .*cannot open the TPM/);
  });

  test("on a TPM that is set up like Azure's, attests and then closes the TPM", async () => {
    await using tpm = await startBootedTpm();
    const transmit = await playAzure(tpm);
    expect(await fetchOn(tpm, "azure-snp", transmit)).toBe("a secret");
    expect(await fetchOn(tpm, "azure-snp", transmit)).toMatch(/^1 .*its pcr8 is/);
    for (const [answer, reason] of [
      ["<html>", /^1 .*in its usual JSON/],
      ['{"vcekCert":1}', /^1 .*AMD's/],
    ]) {
      chainAnswers = [answer];
      expect(await fetchOn(tpm, "azure-snp", transmit)).toMatch(reason);
    }
  });

  /** Plain files stand for an entry of configfs-tsm. */
  function createSnpGuest(certificates, files = {}) {
    const auxblob = certificateTable(certificates);
    const entry = { provider: "sev_guest\n", privlevel_floor: "0\n", auxblob, ...files };
    const placed = Object.entries(entry).map(([name, it]) => [`${REPORTS}/entry/${name}`, it]);
    return createAttestingGuest(agent, broker, Object.fromEntries(placed));
  }

  test.each(["vcek", "vlek"])("picks the %s that signed an SEV-SNP report", async (signer) => {
    const chip = amd.createChip({ vlek: signer === "vlek" });
    const machine = createMachine("sev-snp", amd, chip);
    await register(broker, machine, "a secret");
    const { vek, ask, ark } = chip.chain;
    const guest = await createSnpGuest({ ark, vlek: ark, vcek: ark, [signer]: vek, ask });
    const [inblob, outblob, privlevel] = ["inblob", "outblob", "privlevel"].map((name) =>
      guest.at(`${REPORTS}/entry/${name}`),
    );
    await outputOf(["mkfifo", inblob, outblob]);
    const outcome = guest.fetch("sev-snp");
    const asked = await readFile(inblob);
    const { report } = machine.evidence(asked.subarray(0, 32));
    await writeFile(outblob, report);
    expect(await outcome).toBe("a secret");
    expect(asked).toEqual(report.subarray(0x50, 0x90));
    expect(await readFile(privlevel, "utf8")).toBe("0\n");
  });

  test("says what an SEV-SNP guest lacks", async () => {
    const outblob = Buffer.alloc(1184);
    for (const [guest, reason] of [
      [await createSnpGuest({ vcek: outblob }, { outblob }), /^1 .*no ASK certificate/],
      [await createSnpGuest({}, { provider: "tdx_guest\n" }), /^1 .*not SEV-SNP/],
      [await createAttestingGuest(agent, broker), /^1 .*load sev-guest/],
    ])
      expect(await guest.fetch("sev-snp")).toMatch(reason);
  });
});
