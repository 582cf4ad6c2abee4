import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { failed, wrongCall } from "../../../shared/errors.ts";
import { packageFile } from "../../package-files.ts";
import { say } from "../output.ts";
import type { Architecture } from "./elf.ts";
import { glueFile, type ImageFiles } from "./glue.ts";
import { whyNativeCannotTrust } from "./native-ca.ts";
import { nodeFor } from "./node-runtime.ts";
import { NODE, type Target } from "./program.ts";

/** How an image runs the agent: as one compiled program, or as JavaScript on a copy of Node. */
export const RUNTIMES = ["native", "node"] as const;
export type Runtime = (typeof RUNTIMES)[number];

export const NODE_LICENCE = "/usr/lib/bootseal/NODE-LICENSE.txt";
const COMMAND = "/usr/bin/bootseal-guest";
const FOLDER = "/usr/lib/bootseal";
const PROGRAMS = { x86_64: "bootseal-guest-linux-x64", aarch64: "bootseal-guest-linux-arm64" };

const packaged = (name: string): string => packageFile(`dist/guest/${name}`);

/**
 * Returns the runtime that was asked for, or else the native one if it is there and can use `ca`,
 * the PEM certificates that the image will trust.
 */
export function chooseRuntime(
  architecture: Architecture,
  { runtime, node }: { runtime?: Runtime; node?: string },
  ca: string[],
): Runtime {
  if (runtime === "native" && node !== undefined) throw wrongCall("--node is for --runtime node");
  // This refuses a damaged certificate, which neither runtime could use.
  const reason = whyNativeCannotTrust(ca);
  if (runtime === "node" || node !== undefined) return "node";
  if (!existsSync(packaged(PROGRAMS[architecture]))) {
    if (runtime === undefined) return "node";
    throw failed(
      "this package has no native agent; run npm run build:agent in a checkout, or give --runtime node",
    );
  }
  if (!reason) return "native";
  if (runtime === "native") throw failed(`${reason}; give --runtime node, or another CA`);
  say(`The image gets Node, since ${reason}.`);
  return "node";
}

/** Returns the agent, whatever it needs to run, and their licences. */
export async function agentFiles(image: Target, givenNode?: string): Promise<ImageFiles> {
  const files: ImageFiles = { [`${FOLDER}/LICENSE.txt`]: await readFile(packaged("LICENSE.txt")) };
  const notices = `${FOLDER}/THIRD-PARTY-NOTICES.txt`;
  if (!image.getsNode) {
    files[COMMAND] = await readFile(packaged(PROGRAMS[image.architecture]));
    files[notices] = await readFile(packaged("NATIVE-NOTICES.txt"));
    return files;
  }
  files[COMMAND] = glueFile("bootseal-guest");
  files[`${FOLDER}/bootseal-guest.mjs`] = await readFile(packaged("bootseal-guest.mjs"));
  files[notices] = await readFile(packaged("THIRD-PARTY-NOTICES.txt"));
  const { binary, licence } = await nodeFor(image, givenNode);
  files[NODE] = binary;
  if (licence) files[NODE_LICENCE] = licence;
  return files;
}
