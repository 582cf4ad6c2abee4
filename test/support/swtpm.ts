import { once } from "node:events";
import { mkdir } from "node:fs/promises";
import { connect } from "node:net";
import { join } from "node:path";
import { eventLogOf, GOOD_BOOT } from "./evidence/boot.ts";
import { writeFiles } from "./files.ts";
import { outputOf, start } from "./process.ts";
import { scratchFolder } from "./scratch.ts";

/** Puts a CA for EK certificates in a folder, and returns the `--config` for swtpm_setup. */
export async function configureTpmCa(folder) {
  const at = (name) => join(folder, name);
  await writeFiles(folder, {
    "setup.conf": `create_certs_tool = /usr/bin/swtpm_localca\ncreate_certs_tool_config = ${at("ca.conf")}\ncreate_certs_tool_options = ${at("ca.options")}\n`,
    "ca.conf": `statedir = ${at("ca")}\nsigningkey = ${at("ca/key.pem")}\nissuercert = ${at("ca/issuer.pem")}\ncertserial = ${at("ca/serial")}\n`,
    "ca.options": "--platform-manufacturer test\n--platform-version 1\n--platform-model test\n",
  });
  return at("setup.conf");
}

/** Makes a folder with a new TPM's `state`, and with the certificates of its EKs. */
export async function createTpmFolder() {
  const folder = await scratchFolder("tpm");
  const at = (name) => join(folder, name);
  await mkdir(at("state"));
  const setup = [
    "--tpmstate",
    at("state"),
    "--config",
    await configureTpmCa(folder),
    "--pcr-banks",
    "sha256",
  ];
  await outputOf([
    "swtpm_setup",
    "--tpm2",
    ...setup,
    "--create-ek-cert",
    "--write-ek-cert-files",
    folder,
  ]);
  return { folder, at };
}

/** Starts a new TPM. `tool` runs one of tpm2-tools on it, and never on this machine's own. */
async function startTpm() {
  const { folder, at } = await createTpmFolder();
  const socket = at("tpm");
  const swtpm = `swtpm socket --tpm2 --tpmstate dir=state --server type=unixio,path=${socket} --ctrl type=unixio,path=${socket}.ctrl --flags not-need-init,startup-clear`;
  const script = `${swtpm} & until [ -S tpm.ctrl ]; do kill -0 $! || exit; sleep 0.02; done; echo ready; wait`;
  const server = await start(["sh", "-c", script], /ready/, { cwd: folder });
  const options = { cwd: folder, env: { TPM2TOOLS_TCTI: `swtpm:path=${socket}` } };
  // With no resource manager, each tool leaves its keys loaded.
  const tool = (line) => outputOf(["sh", "-c", `tpm2_${line} && tpm2_flushcontext -t`], options);
  return { ...server, folder, at, socket, tool };
}

/** Starts a TPM that has seen a good boot. `transmit` sends it one command, as the agent does. */
export async function startBootedTpm() {
  const swtpm = await startTpm();
  for (const [pcr, digests] of Object.entries(GOOD_BOOT))
    for (const it of digests) await swtpm.tool(`pcrextend ${pcr}:sha256=${it.toString("hex")}`);
  await writeFiles(swtpm.folder, { log: eventLogOf(GOOD_BOOT) });
  async function transmit(command) {
    const socket = connect(swtpm.socket);
    socket.write(command);
    return (await once(socket, "data").finally(() => socket.destroy()))[0];
  }
  return { ...swtpm, transmit, eventLog: swtpm.at("log") };
}
