import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { writeFiles } from "./files.ts";
import { outputOf, start } from "./process.ts";
import { scratchFolder } from "./scratch.ts";

/** Makes a software TPM's state, with EK certificates from a CA of its own, as a host does. */
export async function manufactureTpm() {
  const folder = await scratchFolder("tpm");
  const at = (name) => join(folder, name);
  await mkdir(at("state"));
  await writeFiles(folder, {
    "setup.conf": `create_certs_tool = /usr/bin/swtpm_localca\ncreate_certs_tool_config = ${at("ca.conf")}\ncreate_certs_tool_options = ${at("ca.options")}\n`,
    "ca.conf": `statedir = ${at("ca")}\nsigningkey = ${at("ca/key.pem")}\nissuercert = ${at("ca/issuer.pem")}\ncertserial = ${at("ca/serial")}\n`,
    "ca.options": "--platform-manufacturer test\n--platform-version 1\n--platform-model test\n",
  });
  await outputOf([
    "swtpm_setup",
    "--tpm2",
    "--tpmstate",
    at("state"),
    "--config",
    at("setup.conf"),
    "--create-ek-cert",
    "--write-ek-cert-files",
    folder,
    "--pcr-banks",
    "sha256",
  ]);
  return { folder, at, certificate: at("ek-rsa2048.crt") };
}

/** Runs swtpm until it is disposed of. It is ready once its control socket exists. */
export function runSwtpm({ at }, options = []) {
  const script =
    'socket=$1; shift; rm -f "$socket"; "$@" & until [ -S "$socket" ]; do kill -0 $! || exit; sleep 0.02; done; echo ready; wait';
  const swtpm = [
    "swtpm",
    "socket",
    "--tpm2",
    "--tpmstate",
    `dir=${at("state")}`,
    "--ctrl",
    `type=unixio,path=${at("tpm.ctrl")}`,
  ];
  return start(["sh", "-c", script, "-", at("tpm.ctrl"), ...swtpm, ...options], /ready/);
}

/** Starts a new TPM. `tool` runs one of tpm2-tools on it, and never on this machine's own. */
export async function startTpm() {
  const tpm = await manufactureTpm();
  const socket = tpm.at("tpm");
  const server = await runSwtpm(tpm, [
    "--server",
    `type=unixio,path=${socket}`,
    "--flags",
    "not-need-init,startup-clear",
  ]);
  const options = { cwd: tpm.folder, env: { TPM2TOOLS_TCTI: `swtpm:path=${socket}` } };
  // With no resource manager, each tool leaves its keys loaded.
  const tool = (line) => outputOf(["sh", "-c", `tpm2_${line} && tpm2_flushcontext -t`], options);
  return { ...tpm, ...server, socket, tool };
}
