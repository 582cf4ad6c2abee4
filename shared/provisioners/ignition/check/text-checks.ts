import { toBytes } from "../../../bytes.ts";
import { quoted } from "../../../errors.ts";
import { cleanPath } from "./paths.ts";
import { type Complaint, needsSpec, type TextCheck } from "./shape.ts";

// These are common octal modes typed as JSON numbers, which are decimal: 0644 must be written as
// 420.
const MODE_TYPED_AS_OCTAL = /^(?:[67][0-7][0-7]|400|440|444|500|550|555|1777|2755|2775|4755)$/;
const UNIT_TYPES =
  "service socket device mount automount swap target path timer snapshot slice scope".split(" ");
export const RAID_LEVELS_WITHOUT_SPARES = ["linear", "raid0", "0", "stripe"];
const RAID_LEVELS_WITH_SPARES = "raid1 1 mirror raid4 4 raid5 5 raid6 6 raid10 10".split(" ");
/** Each format that Ignition can make, with the most bytes in its label. */
export const LABEL_BYTES = new Map(
  Object.entries({ ext4: 16, btrfs: 256, xfs: 12, swap: 15, vfat: 11 }),
);

export const absolutePath: TextCheck = (path) => {
  if (path === "" || path === cleanPath(path)) return undefined;
  const fault = path.startsWith("/") ? "is not in its simplest form" : "is relative";
  return [`the path ${quoted(path)} ${fault}`, `write ${quoted(cleanPath(path))}`];
};

export const mode: TextCheck = (text) => {
  if (MODE_TYPED_AS_OCTAL.test(text))
    return [
      `the file mode ${text} is read as decimal`,
      `write ${Number.parseInt(text, 8)} for 0${text}`,
    ];
  if (Number(text) >= 0 && Number(text) <= 0o7777) return undefined;
  return [`${text} is no file mode`, "write it in decimal, from 0 to 4095"];
};

export const hash: TextCheck = (text, spec) => {
  if (/^sha256-[\da-fA-F]{64}$/.test(text))
    return spec < 1 ? needsSpec("a sha256 hash", 1) : undefined;
  if (/^sha512-[\da-fA-F]{128}$/.test(text)) return undefined;
  return ["this hash is malformed", "write sha512- and 128 hex digits, or sha256- and 64"];
};

export const compression = oneOf("compression", ["gzip"]);

export const headerValue: TextCheck = (text) =>
  text ? undefined : ["this header's value is empty", "give it a value, or remove the header"];

export const unitName: TextCheck = (name) =>
  UNIT_TYPES.some((type) => name.endsWith(`.${type}`))
    ? undefined
    : [
        `the unit name ${quoted(name)} has no known extension`,
        `end it in .${UNIT_TYPES.join(", .")}`,
      ];

export const dropInName: TextCheck = (name) =>
  name.endsWith(".conf")
    ? undefined
    : [`systemd would not read the drop-in ${quoted(name)}`, "end it in .conf"];

export const guid: TextCheck = (text) =>
  /^(?:[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})?$/i.test(text)
    ? undefined
    : [`${quoted(text)} is no GUID`, "write hex digits in groups of 8-4-4-4-12"];

export const partitionLabel: TextCheck = (label) =>
  label.includes(":")
    ? ["a partition's label may not hold a colon", "remove it"]
    : labelWithin(label, 36);

export const raidLevel = oneOf("RAID level", [
  ...RAID_LEVELS_WITHOUT_SPARES,
  ...RAID_LEVELS_WITH_SPARES,
]);

const knownFormat = oneOf("format", [...LABEL_BYTES.keys(), "none"]);

export const filesystemFormat: TextCheck = (format, spec) =>
  format === "none" && spec < 3 ? needsSpec('the format "none"', 3) : knownFormat(format, spec);

export const luksName: TextCheck = (name) =>
  name.includes("/") ? ["a LUKS volume's name may not hold a slash", "remove it"] : undefined;

export const luksLabel: TextCheck = (label) => labelWithin(label, 47);

export const clevisPin: TextCheck = (pin, spec) =>
  spec >= 6 || ["", "tpm2", "tang", "sss"].includes(pin)
    ? undefined
    : needsSpec(`the pin ${quoted(pin)}`, 6);

export const advertisement: TextCheck = (text) => {
  try {
    if (text) JSON.parse(text);
    return undefined;
  } catch {
    return ["this advertisement is not JSON", "give the Tang server's reply to /adv, as a string"];
  }
};

export function labelWithin(label: string, bytes: number): Complaint | undefined {
  if (toBytes(label).length <= bytes) return undefined;
  return [`the label ${quoted(label)} is too long`, `shorten it to ${bytes} bytes`];
}

/** Ignition reads an empty string as no choice at all. */
function oneOf(what: string, known: string[]): TextCheck {
  return (text) =>
    text === "" || known.includes(text)
      ? undefined
      : [`unknown ${what} ${quoted(text)}`, `use ${known.join(", ")}`];
}
