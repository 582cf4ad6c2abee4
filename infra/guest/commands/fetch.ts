import { access, constants, mkdir } from "node:fs/promises";
import { homedir } from "node:os";
import { join } from "node:path";
import { wrongCall } from "../../../shared/errors.ts";
import { parseLabelPairs } from "../../../shared/selector/selector.ts";
import { printable } from "../../exit.ts";
import { thenClose } from "../attest/close.ts";
import { print } from "../print.ts";
import { describeReceipt, receiptOf } from "../receipt.ts";
import { fetchReply } from "../reply.ts";
import { writeSeed } from "../seed-folder.ts";
import {
  ATTEST_PRESETS,
  checkSettings,
  countCredentials,
  LONGEST_DEADLINE,
  TOKEN_FIELDS,
} from "../settings.ts";
import { machineState, State } from "../state.ts";
import { wellFormed } from "../well-formed.ts";
import { parseArguments } from "./arguments.ts";

// After an attestation issuer rotates its key, the broker may answer 503 for half of this.
const DEADLINE = "60";

const USAGE = `Usage: bootseal-guest fetch --url URL --trust FILE --out DIR [OPTIONS]

Fetches, verifies, and only then writes files under their NoCloud names.

For an image's vendor-data:
  --os-release FILE              default: /etc/os-release
  --label NAME=VALUE             may be repeated
  --channel NAME                 default: stable

For an instance's whole seed, one of:
  --token-file FILE              - is standard input
  --token-smbios FIELD           ${TOKEN_FIELDS.join(", ")}
  --attest PRESET                ${ATTEST_PRESETS.join(", ")}
  --attestation-command PROGRAM  is given a nonce, and prints a JWT

  --ca FILE                      PEM certificates to trust; default: this system's
  --proxy URL                    an HTTP proxy to tunnel HTTPS through
  --deadline SECONDS             how long to keep trying; default: ${DEADLINE}
  --state DIR                    where keyset versions are remembered
  --json                         print what was verified`;

const text = { type: "string" } as const;
const OPTIONS = {
  url: text,
  trust: text,
  out: text,
  "os-release": text,
  label: { type: "string", multiple: true },
  channel: text,
  "token-file": text,
  "token-smbios": text,
  attest: text,
  "attestation-command": text,
  ca: text,
  proxy: text,
  deadline: text,
  state: text,
  json: { type: "boolean" },
} as const;

export async function runFetch(args: string[]): Promise<void> {
  const options = parseArguments(args, OPTIONS, USAGE);
  if (!options) return;
  const { url, trust, out } = options;
  if (!url || !trust || !out) throw wrongCall("fetch needs --url, --trust and --out; see --help");
  const credential = {
    tokenFile: options["token-file"],
    tokenSmbios: oneOf(TOKEN_FIELDS, "--token-smbios", options["token-smbios"]),
    attest: oneOf(ATTEST_PRESETS, "--attest", options.attest),
    attestationCommand: options["attestation-command"],
  };
  const settings = checkSettings({
    url,
    mode: countCredentials(credential) > 0 ? "datasource" : "beside",
    ca: options.ca,
    proxy: options.proxy,
    ...credential,
    channel: options.channel,
    labels: parseLabelPairs(options.label ?? []),
    deadline: parseDeadline(options.deadline ?? DEADLINE),
    rebootDeadline: 0,
  });

  await thenClose(settings, async () => {
    const state = new State(options.state ?? (await defaultState(out)));
    const reply = await fetchReply(settings, {
      trustFile: trust,
      osRelease: options["os-release"],
      state,
    });
    const files = await writeSeed(out, reply, state);
    const receipt = receiptOf(reply);
    if (options.json) print(JSON.stringify({ ...receipt, files }, null, 2));
    else
      console.error(printable(`${describeReceipt(receipt)} Wrote ${files.join(", ")} to ${out}.`));
  });
}

function oneOf<Name extends string>(
  names: readonly Name[],
  option: string,
  given: string | undefined,
): Name | undefined {
  const name = names.find((it) => it === given);
  if (name === given) return name;
  throw wrongCall(`${option} is one of ${names.join(", ")}`);
}

function parseDeadline(seconds: string): number {
  if (Number(seconds) >= 1 && Number(seconds) <= LONGEST_DEADLINE) return Number(seconds);
  throw wrongCall(`--deadline is a number of seconds from 1 to ${LONGEST_DEADLINE}`);
}

/**
 * Chooses the state folder. If the usual one cannot be written, as for a user with no home or in a
 * read-only container, the state goes in the output folder.
 */
async function defaultState(out: string): Promise<string> {
  const stateHome = wellFormed(process.env.XDG_STATE_HOME ?? "");
  try {
    const isMachine = process.getuid?.() === 0 && !stateHome;
    const folder = isMachine
      ? machineState.folder
      : join(stateHome || join(wellFormed(homedir()), ".local/state"), "bootseal");
    await mkdir(folder, { recursive: true, mode: 0o700 });
    await access(folder, constants.W_OK);
    return folder;
  } catch {
    return join(out, ".bootseal");
  }
}
