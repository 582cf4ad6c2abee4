import { UNKNOWN_VALUE } from "../provisioners/cloud-init/check/template.ts";
import { isSecretFile } from "../secrets/files.ts";
import { namedSecrets } from "../secrets/names.ts";
import type { Secret } from "../secrets/patterns.ts";
import {
  type Budget,
  decodeBase64,
  isMarked,
  NOT_SECRET,
  secretFile,
  secretsIn,
  secretsInFile,
} from "../secrets/scan.ts";
import type { SourceFile } from "../source-file.ts";
import { member, textOf, walk, type YamlNode } from "../yaml/read.ts";

const FIX = "set private: true in layer.yaml, since anyone can read the image routes";
const GUESS_FIX = `${FIX}; if this is no secret, put the comment "${NOT_SECRET}" on its line or above it`;
// A file's gzip is searched up to this many times the file's size. Text seldom shrinks by more.
const MOST_UNPACKED_PER_BYTE = 10;
const LEAST_UNPACKED = 64 * 1024;

const SECRET_KEYS: [what: string, pattern: RegExp][] = [
  [
    "a password",
    /(?:^|\.)(?:password|passwd|(?:plain.text|hashed).passwd|passwordHash)$|^chpasswd\.list$/i,
  ],
  [
    "a subscription token",
    /(?:^|\.)(?:activation.key|registration_key)$|^ubuntu_(?:pro|advantage)\.token$/,
  ],
  ["a private key", /^ssh_keys\.\w+_private$|^chef\.validation_cert$|^salt_minion\.private_key$/],
  ["a disk's key", /^storage\.luks\.keyFile\.source$/],
];
// These values are no secret: a locked account, or a password that the guest makes up or fills in.
const NO_SECRET = new RegExp(
  `^(?:[\\w.-]+:)?(?:R|RANDOM|[*!${UNKNOWN_VALUE}]*|system)$|^(?:https?|s3|gs|tftp)://`,
);

/** Reports what a public layer would give away. `tree` is the parsed file, where it has one. */
export async function checkForSecrets(file: SourceFile, tree: YamlNode | undefined): Promise<void> {
  const budget = { bytes: Math.max(LEAST_UNPACKED, MOST_UNPACKED_PER_BYTE * file.text.length) };
  const inTree = tree ? await secretsInTree(tree, budget) : [];
  const found = [
    ...inTree.filter(({ isGuess, offset }) => !isGuess || !isMarked(file.text, offset)),
    ...(await secretsIn(file.text, budget)),
  ];
  let lineEnd = -1;
  for (const { offset, what, isGuess } of found.sort((a, b) => a.offset - b.offset)) {
    if (offset <= lineEnd) continue;
    const end = file.text.indexOf("\n", offset);
    lineEnd = end < 0 ? file.text.length : end;
    file.error(offset, `this public layer holds ${what}`, isGuess ? GUESS_FIX : FIX);
  }
}

/** Finds what a search of the file's text would miss: a key's meaning, and encoded content. */
async function secretsInTree(tree: YamlNode, budget: Budget): Promise<Secret[]> {
  const found: Secret[] = [];
  const encoded = new Map<YamlNode, { path: string; url: string }>();
  walk(tree, (node, keys) => {
    const { offset } = node;
    if (node.kind === "scalar") {
      const text = textOf(node);
      const keyPath = keys.join(".");
      const what = text && SECRET_KEYS.find(([, pattern]) => pattern.test(keyPath))?.[0];
      if (what && !text.split("\n").every((line) => NO_SECRET.test(line.trim())))
        found.push({ offset, what });
      const url = dataUrlOf(node);
      if (url && !encoded.has(node)) encoded.set(node, { path: "", url });
    } else if (node.kind === "list") {
      const words = node.items.map(textOf);
      // A command may be a list of its words.
      if (!words.some((word) => word?.startsWith("-"))) return;
      const [secret] = namedSecrets(words.join(" "));
      if (secret) found.push({ ...secret, offset: offsetOfWord(node.items, secret.offset) });
    } else {
      const isAuthorization = /^authorization$/i.test(textOf(member(node, "name")) ?? "");
      if (isAuthorization && keys.at(-1) === "httpHeaders")
        found.push({ offset, what: "a credential" });
      const path = textOf(member(node, "path")) ?? "";
      const content = member(node, "content") ?? member(member(node, "contents"), "source");
      if (!content) return;
      const isBase64 = /b(?:ase)?64/i.test(textOf(member(node, "encoding")) ?? "");
      const url = isBase64 ? `data:;base64,${textOf(content)}` : dataUrlOf(content);
      if (url) encoded.set(content, { path, url });
      else if (isSecretFile(path, textOf(content) ?? "")) found.push(secretFile(content.offset));
    }
  });
  for (const [{ offset }, { path, url }] of encoded)
    found.push(...(await secretsInFile(path, await decode(url, budget), offset, budget)));
  return found;
}

/** Turns an offset in the words, joined by spaces, into that of its word in the file. */
function offsetOfWord(words: YamlNode[], offset: number): number {
  let end = 0;
  const word = words.find((it) => {
    end += (textOf(it)?.length ?? 0) + 1;
    return end > offset;
  });
  return word?.offset ?? 0;
}

function dataUrlOf(node: YamlNode): string | undefined {
  if (node.kind !== "scalar") return undefined;
  if (node.type === "binary") return `data:;base64,${node.text}`;
  return /^data:/i.test(node.text) ? node.text : undefined;
}

async function decode(dataUrl: string, budget: Budget): Promise<string> {
  const comma = dataUrl.indexOf(",");
  const data = dataUrl.slice(comma + 1);
  // Python's decoder skips what is not base64.
  if (dataUrl.slice(0, comma).endsWith(";base64"))
    return decodeBase64(data.replace(/[^A-Za-z0-9+/]/g, ""), budget);
  return data.replace(/%[\da-f]{2}/gi, (code) => String.fromCharCode(Number(`0x${code.slice(1)}`)));
}
