// The pins cover an image's command line, but that line decides what else the boot will run before
// the agent. This file finds the ways in that a line leaves open.
import { quoted } from "../../../shared/errors.ts";

/** What the operator knows about a boot, and the image's file cannot show. */
export interface BootFacts {
  /** Secure Boot is on, and PCR 7 is pinned so that it stays on. */
  hasSecureBoot: boolean;
  /** The initramfs runs the agent, and closes the TPM before it mounts the root. */
  hasIgnition: boolean;
}

interface Safeguard {
  argument: string;
  /** What can happen without it. */
  danger: string;
}

const NO_CREDENTIALS: Safeguard = {
  argument: "systemd.import_credentials=no",
  danger: "the host can give systemd credentials, such as a root password",
};
const NO_RESUME: Safeguard = {
  argument: "nohibernate",
  danger: "the kernel can resume whatever was written to a disk",
};
const NO_VARIABLES: Safeguard = {
  argument: "efi=noruntime",
  danger:
    "the EFI variable SystemdOptions can add arguments (with Secure Boot, give --secure-boot-pcr7 instead)",
};
const NO_PARTITIONS: Safeguard = {
  argument: "systemd.gpt_auto=no",
  danger: "systemd mounts other partitions that it finds, such as a root or one for /var",
};
const VERITY_SAFEGUARDS: Safeguard[] = [
  {
    argument: "systemd.volatile=overlay",
    danger: "the guest's root can leave code in /etc or /var for the next boot",
  },
  NO_PARTITIONS,
  { argument: "rd.shell=0", danger: "a damaged disk leads to a shell in the initramfs" },
];
/** These give whoever has the console a root shell, with no password. */
const SHELL =
  /^(?:rd\.break|(?:rd\.)?systemd\.(?:break|debug[-_]shell))(?:$|=(?!(?:0|no|false|off)$))/;
/** With this option, dm-verity logs a changed block and then uses it. */
const LAX_VERITY = /^(?:rd\.)?systemd\.verity[-_]\w+[-_]options=.*ignore-corruption/;
/**
 * Only systemd takes a single quote as a quote, and only the kernel splits at a no-break space. With
 * an old stub, a line break ends the line.
 */
const AMBIGUOUS = /[^\t -~]|'/;
const AMBIGUOUS_LINE =
  "Its command line must be one line of ASCII with no single quote, or the kernel and systemd may not find the same arguments in it.";
/** The kernel drops the rest of a longer line. */
const LINE_BYTES = 2047;
const HIDDEN_ARGUMENTS = `Its command line has -- or passes ${LINE_BYTES} bytes, and the kernel ignores what follows.`;
const UNCOVERED_ROOT =
  "Its root file system is outside the pins, so whoever can write to that disk can attest. " +
  "Run from the initramfs (rdinit=, and no root=), or from enforced dm-verity (roothash=, or usrhash= " +
  "with root=tmpfs). If the agent runs in the initramfs, before Ignition, give --ignition.";

/** Returns a sentence for each way in which code could run before the agent under the same pins. */
export function openingsIn(commandLine: string, facts: BootFacts): string[] {
  const words = wordsOf(commandLine);
  const root = facts.hasIgnition ? "ignition" : rootOf(words);
  const safeguards = [
    NO_CREDENTIALS,
    NO_RESUME,
    ...(facts.hasSecureBoot ? [] : [NO_VARIABLES]),
    ...(root === "verity" ? VERITY_SAFEGUARDS : []),
    // An EFI variable tells systemd on which disk to look for a root.
    ...(root === "memory" && facts.hasSecureBoot ? [NO_PARTITIONS] : []),
  ];
  return [
    ...(AMBIGUOUS.test(commandLine.replace(/[\r\n]+$/, "")) ? [AMBIGUOUS_LINE] : []),
    ...(words.includes("--") || Buffer.byteLength(commandLine) > LINE_BYTES
      ? [HIDDEN_ARGUMENTS]
      : []),
    ...safeguards
      .filter(({ argument }) => !isInForce(words, argument))
      .map(({ argument, danger }) => `Its command line needs ${argument} in force, or ${danger}.`),
    ...words
      .filter((word) => SHELL.test(word))
      .map((word) => `Its command line has ${quoted(word)}, which opens a root shell.`),
    ...(root ? [] : [UNCOVERED_ROOT]),
  ];
}

/** Splits a line at the spaces outside quotes. */
function wordsOf(line: string): string[] {
  return (line.match(/(?:[^\s"]+|"[^"]*"?)+/g) ?? []).map((word) => word.replaceAll('"', ""));
}

/** Says what covers the files that run before the agent, if anything does. */
function rootOf(words: string[]): "memory" | "verity" | undefined {
  const has = (name: string): boolean =>
    words.some((word) => word.startsWith(`${name}=`) && word !== `${name}=`);
  const allows = (argument: string): boolean => !isContradicted(words, argument);
  const hasHash =
    (has("roothash") && allows("root=/dev/mapper/root")) ||
    (has("usrhash") && isInForce(words, "root=tmpfs"));
  const isEnforced = allows("systemd.verity=yes") && !words.some((word) => LAX_VERITY.test(word));
  if (hasHash && isEnforced && allows("mount.usr=/dev/mapper/usr")) return "verity";
  // The kernel falls back to root= if it cannot start the program that rdinit= names.
  const namesDisk = ["root", "roothash", "usrhash", "mount.usr"].some(has);
  return has("rdinit") && !namesDisk ? "memory" : undefined;
}

function isInForce(words: string[], argument: string): boolean {
  return words.includes(argument) && !isContradicted(words, argument);
}

/**
 * Whether any word gives the argument another value. Order is ignored, because the kernel, systemd
 * and dracut do not agree on it.
 */
function isContradicted(words: string[], argument: string): boolean {
  // An initramfs also reads names that start with "rd.", and a dash in a name means an underscore.
  const nameOf = (word: string): string => word.replace(/^rd\.|=.*/gs, "").replaceAll("-", "_");
  return words.some((word) => word !== argument && nameOf(word) === nameOf(argument));
}
