import { fromBase64 } from "../base64.ts";
import { gunzipUpTo, isGzip, toLossyText } from "../bytes.ts";
import { destinationOf, isSecretFile } from "./files.ts";
import { namedSecrets } from "./names.ts";
import { knownSecrets, type Secret } from "./patterns.ts";

/** On a line, or the line above it, this says that a guessed secret is none. */
export const NOT_SECRET = "not-secret";

/** How many more bytes a file's gzip may unpack to. It keeps the time linear in the file's size. */
export interface Budget {
  bytes: number;
}

const DECODES_BASE64 = /base64 (?:-\w*[dD]\b|--decode)|b64decode|openssl enc .{0,32}-d/;
// Tools wrap base64 at 60 columns or more, and a line break may be escaped.
const BASE64_RUN = /(?<![\w+/])(?:[A-Za-z0-9+/]{60,76}(?:\\?\n|\\n) {0,64})*[A-Za-z0-9+/]+={0,2}/g;
const ECHOED = /\b(?:echo|printf) (?:-n |['"]%s(?:\\n)?['"] )?["']?([^\s"']{8,256})/g;
const DEEPEST_ENCODING = 3;

/** Finds the secrets in a text, and in the base64 that its commands decode. */
export async function secretsIn(text: string, budget: Budget, depth = 0): Promise<Secret[]> {
  const found = [...knownSecrets(text), ...namedSecrets(text)];
  for (const match of text.matchAll(ECHOED)) {
    const rest = restOfLine(text, match);
    const isPiped = /^["']? *\| *(?!(?:sudo )?tee)/.test(rest);
    if (!isPiped && isSecretFile(destinationOf(rest), match[1] ?? ""))
      found.push(secretFile(match.index));
  }
  if (depth < DEEPEST_ENCODING && DECODES_BASE64.test(text)) {
    for (const match of text.matchAll(BASE64_RUN)) {
      if (match[0].length < 16) continue;
      const decoded = await decodeBase64(match[0].replace(/\\n|[\\\s]/g, ""), budget);
      const path = destinationOf(decodingCommand(text, match));
      found.push(...(await secretsInFile(path, decoded, match.index, budget, depth + 1)));
    }
  }
  return found.filter(({ isGuess, offset }) => !isGuess || !isMarked(text, offset));
}

function restOfLine(text: string, { index, 0: matched }: RegExpExecArray): string {
  return text.slice(index + matched.length, index + matched.length + 512).split("\n", 1)[0] ?? "";
}

/** The command that decodes some base64 follows it, or else takes it as a here-document. */
function decodingCommand(text: string, base64: RegExpExecArray): string {
  const rest = restOfLine(text, base64);
  if (DECODES_BASE64.test(rest)) return rest;
  const before = text.slice(Math.max(base64.index - 256, 0), base64.index);
  return /base64 (?=.*<<).*\n? *$/.exec(before)?.[0] ?? "";
}

/** Finds the first secret in a file that the guest writes, and reports it at `offset`. */
export async function secretsInFile(
  path: string,
  content: string,
  offset: number,
  budget: Budget,
  depth = 1,
): Promise<Secret[]> {
  const secrets = await secretsIn(content, budget, depth);
  const secret = secrets.find(({ isGuess }) => !isGuess) ?? secrets[0];
  if (secret) return [{ ...secret, offset }];
  return isSecretFile(path, content) ? [secretFile(offset)] : [];
}

export function secretFile(offset: number): Secret {
  return { offset, what: "a file that is a key or token", isGuess: true };
}

/** Whether the line at this offset, or a comment on the line above, has the `not-secret` mark. */
export function isMarked(text: string, offset: number): boolean {
  const above = text
    .slice(Math.max(offset - 512, 0), offset)
    .split("\n")
    .slice(-2);
  const [line = ""] = text.slice(offset, offset + 4096).split("\n", 1);
  // The line above counts only if it is all comment, since a mark after a setting is that
  // setting's.
  const comment = above.length > 1 && /^[\s-]*(?:#|;|\/\/)/.test(above[0] ?? "") ? above[0] : "";
  return `${comment}${above.at(-1)}${line}`.includes(NOT_SECRET);
}

/**
 * Decodes base64, and any gzip in it, to text for searching. A DER key becomes a PEM key's header.
 */
export async function decodeBase64(digits: string, budget: Budget): Promise<string> {
  try {
    let bytes = fromBase64(digits);
    if (isGzip(bytes) && budget.bytes > 0) {
      bytes = await gunzipUpTo(bytes, budget.bytes);
      budget.bytes -= bytes.length;
    }
    // A private key in DER is a sequence that starts with its version, 0 or 1.
    const isDerKey = /^48,(?:130,\d+,\d+|129,\d+|\d+),2,1,[01],(?:2|4|48),/.test(
      `${bytes.subarray(0, 9)}`,
    );
    return isDerKey ? "-----BEGIN PRIVATE KEY" : toLossyText(bytes);
  } catch {
    // Much text only looks like base64, and a guest could not decode it either.
    return "";
  }
}
