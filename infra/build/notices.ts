import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Metafile } from "esbuild";

const PACKAGE_FOLDER = /^.*node_modules\/(?:@[^/]+\/)?[^/]+/;
const LICENCE_FILE = /^(?:licen[cs]e|copying)/i;
// The Apache licence requires a package's NOTICE file to be passed on too.
const NOTICE_FILE = /notice/i;
const RULE = "=".repeat(80);
export const MIT_TERMS = readFileSync(join(import.meta.dirname, "mit-terms.txt"), "utf8").trim();

interface Manifest {
  name: string;
  version: string;
  license?: string;
  author?: string | { name: string };
}

/**
 * Returns the folder of every package that has code in a bundle, given esbuild's record of that
 * bundle.
 */
export function bundledPackages({ outputs }: Metafile): string[] {
  const folders = Object.values(outputs)
    .flatMap(({ inputs }) => Object.entries(inputs))
    .filter(([, { bytesInOutput }]) => bytesInOutput > 0)
    .flatMap(([path]) => PACKAGE_FOLDER.exec(path) ?? []);
  return [...new Set(folders)].sort();
}

/**
 * Returns each package's name, version and licence as one text. Throws if a package has no licence.
 */
export function noticesFor(folders: string[]): string {
  const heading =
    folders.length > 0
      ? "This build of Bootseal includes code from these packages, each under its own licence.\n"
      : "This build of Bootseal includes no code from other packages.\n";
  return [heading, ...folders.map(noticeFor)].join("\n");
}

function noticeFor(folder: string): string {
  const read = (name: string): string => readFileSync(join(folder, name), "utf8").trim();
  const textsOf = (pattern: RegExp): string[] =>
    readdirSync(folder, { withFileTypes: true })
      .filter((entry) => entry.isFile() && pattern.test(entry.name))
      .map((entry) => entry.name)
      .sort()
      .map(read)
      .filter(Boolean);
  const manifest: Manifest = JSON.parse(read("package.json"));
  const own = textsOf(LICENCE_FILE);
  const texts = [...(own.length > 0 ? own : [declaredLicence(manifest)]), ...textsOf(NOTICE_FILE)];
  return section(`${manifest.name} ${manifest.version}`, texts.join("\n\n"));
}

export function section(title: string, text: string): string {
  return `${RULE}\n${title}\n${RULE}\n\n${text}\n`;
}

/**
 * Some packages declare the MIT licence and publish no copy of it, so its standard terms are
 * supplied.
 */
function declaredLicence({ name, version, license, author }: Manifest): string {
  const holder = typeof author === "object" ? author.name : author;
  if (license !== "MIT" || !holder)
    throw new Error(`${name} ${version} has no licence file, so it cannot be bundled`);
  return `This package declares the MIT licence, and has no licence file.\nIts author is ${holder}.\n\n${MIT_TERMS}`;
}
