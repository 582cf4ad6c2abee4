import { existsSync, readFileSync, statSync } from "node:fs";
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

/** Returns the runtime that was asked for, or else the native one if it is there and will do. */
export function chooseRuntime(
  architecture: Architecture,
  { runtime, node, ca }: { runtime?: Runtime; node?: string; ca?: string | undefined },
): Runtime {
  if (runtime === "native" && node !== undefined) throw wrongCall("--node is for --runtime node");
  if (runtime === "node" || node !== undefined) return "node";
  if (existsSync(packaged(PROGRAMS[architecture])))
    return runtime === undefined && ca !== undefined && needsNode(ca) ? "node" : "native";
  if (runtime === undefined) return "node";
  throw failed(
    "this package has no native agent; run npm run build:agent in a checkout, or give --runtime node",
  );
}

/** A pipe can be read only once, so its certificates are left to the check before the install. */
function needsNode(ca: string): boolean {
  if (!statSync(ca, { throwIfNoEntry: false })?.isFile()) return false;
  const reason = whyNativeCannotTrust(readFileSync(ca, "utf8"));
  if (reason) say(`The image gets Node, since ${reason}.`);
  return reason !== undefined;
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
