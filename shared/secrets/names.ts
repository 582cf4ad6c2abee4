import type { Secret } from "./patterns.ts";

const PASSWORD = "pass(?:word|wd|phrase)?|pwd?|psk";
const TOKEN = "secret|token|key|credentials?";
// JSON and quoted commands put a backslash before a quote.
const QUOTE = String.raw`\\?["']`;
const IN_WORD = String.raw`[^\s"'\\;&|,(){}[\]<>\x60]`;
const IN_QUOTES = String.raw`[^"'\\\n]`;
/** A literal, in quotes or as one word. Only its start is read, which keeps a search linear. */
const LITERAL = String.raw`(?:${QUOTE}(?<quoted>${IN_QUOTES}{64}|${IN_QUOTES}{3,63}(?=${QUOTE}))|(?<bare>${IN_WORD}{64}|${IN_WORD}{3,63}(?![^\s"'\\;&|,)}\]])))`;

// This matches the end of a secret's name, and the `glue` that joins it to a literal, such as `=`.
const NAMED = new RegExp(
  String.raw`(?:(?<password>${PASSWORD})|${TOKEN})(?:[_-]?(?:id|base|value|b64|hex|\d))?(?<glue>(?:${QUOTE})?(?:[ \t]{0,32}(?:=>?|:=?)[ \t]{0,32}|, ?(?=${QUOTE}))|[ \t]{1,8})(?=${LITERAL})`,
  "gi",
);
const IN_COMMAND = new RegExp(
  `(?:${[
    "sshpass +-p ?",
    String.raw`\b(?:mysql|mysqladmin|mysqldump|mariadb) (?:[^\n|;&]{0,128} )?-p`,
    String.raw`\b(?:docker|podman|registry) login (?:[^\n|;&]{0,128} )?-p ?`,
    String.raw`\bcurl (?:[^\n|;&]{0,128} )?(?:-u|--user) ?["']?[\w.@-]{1,64}:`,
    String.raw`\bhtpasswd -\w{0,4}b\w{0,4} \S{1,128} \S{1,64} `,
    String.raw`\b(?:IDENTIFIED (?:WITH \w{1,32} )?BY|(?:WITH|ENCRYPTED) PASSWORD) (?=${QUOTE})`,
    String.raw`\blogin \S{1,64}\s{1,16}password `,
    // Oracle's metadata service takes its own name as the token.
    "Authorization: (?:Bearer(?! Oracle\\b)|Basic|[Tt]oken) ",
  ].join("|")})${LITERAL}`,
  "g",
);

// Only these names of keys are taken for secrets, since a key of any other name may be public.
const SECRET_KEY =
  /(?:secret|api|access|auth|private|licen[cs]e|master|encrypt(?:ion)?|signing|shared|account|app|admin|join|enroll(?:ment)?|agent|activation|registration|tls|client)[_-]?key/i;
const PUBLIC_NAME =
  /public|pub[_-]?key|publishable|(?:key|token)[_-]?id$|bypass|compass|^(?:old)?pwd$/i;
// These are settings, and what authors write where a secret is to go.
const STAND_IN =
  /^(?:pass(?:word|wd)?|secret|random|null|none|nil|true|false|yes|off|auto|required|optional|(?:en|dis)abled|always|never|on_create|unchanged|done|flag|option|md5|sha\d+|prompt|stdin|file|string|text|env|ask|ENC|\W+|(.)\1+)$|change.?(?:me|this|it)|example|placeholder|replace|redacted|your|here$|xxx|todo|^__|__$|\.\.\./i;
// A variable, a template's tag, a format, a path, a URL or an option says where a secret is.
const REFERENCE =
  /\$[\w{(@*]|\{[{%]|%[\w({]|^[-/~<@#!*=%]|^\.\.?\/|^\w+:\/|^(?:file|env|fd|arn):|\x60/;
// These are a constant, a member, a variable and a count in a program or its settings.
const CODE = /^[A-Z]+(?:_[A-Z\d]+)+$|^[a-z_]+(?:[./][a-z_-]+\d?)+$|^\w*pass(?:word|wd)?$|^\d{1,3}$/;
const PASSWORD_NAME = /pass(?:word|wd|phrase)|(?:^|[_-]|require)(?:pass|pwd?|psk)/i;
// These turn something on or off. The last is a line of nsswitch.conf.
const SWITCH_NAME =
  /(?:^|[_-])(?:no|ask|use|show|skip|lock|require|allow|enable)[_-]|^(?:no)?passwd$/i;
// A value that matches both is a name made of short words, such as s3-creds-k8s1, and is not
// random.
const SHORT_PARTS = /^[a-z\d]{1,9}(?:[_.-][a-z\d]{1,9})+$/;
const WORD_PART = /(?:^|[_.-])(?![a-f]+\d?(?:[_.-]|$))[a-z]{3,}\d?(?:[_.-]|$)/;
// A signing key is mostly named by its OpenPGP fingerprint or id, which is public.
const FINGERPRINT = /^(?:0x)?(?:[\dA-F]{16}|[\dA-F]{40})$/;
const ECHOED_TO_FILE = /^["'] *(?:>(?!&)|\| *(?:sudo )?tee)/;
const END_OF_VALUE = /^[ \t]*(?:[\n#,}]|\\n|$)/;

/** Finds literal values that have a secret's name, or a secret's place in a common command. */
export function namedSecrets(text: string): Secret[] {
  const named = text.matchAll(NAMED).flatMap((match): Secret[] => {
    const what = judgeNamed(text, match);
    return what ? [{ offset: match.index, what, isGuess: true }] : [];
  });
  const inCommands = text
    .matchAll(IN_COMMAND)
    .flatMap(({ index, groups }): Secret[] =>
      isLiteral(groups?.quoted ?? groups?.bare ?? "")
        ? [{ offset: index, what: "a password or token", isGuess: true }]
        : [],
    );
  return [...named, ...inCommands];
}

/** Whether text looks generated, as a token does and a word or a name does not. */
export function looksRandom(value: string): boolean {
  if (!isLiteral(value) || /\s/.test(value)) return false;
  if (SHORT_PARTS.test(value) && WORD_PART.test(value)) return false;
  if (/^(?=.*\d)(?=.*[a-f])[\da-f]{16,}$/i.test(value)) return true;
  const changes = value.match(/\d[a-z]|[a-z]\d/gi)?.length ?? 0;
  const capitals = value.match(/[a-z][A-Z]/g)?.length ?? 0;
  return (
    value.length >= 8 && changes + capitals >= 3 && (changes > 0 || capitals * 5 > value.length)
  );
}

function isLiteral(value: string): boolean {
  return !STAND_IN.test(value) && !REFERENCE.test(value);
}

/** Says what kind of secret a match of `NAMED` is, or returns nothing if it is none. */
function judgeNamed(
  text: string,
  { index, 0: matched, groups = {} }: RegExpExecArray,
): string | undefined {
  const { password, glue = "", quoted, bare = "" } = groups;
  const value = quoted ?? bare;
  let start = index;
  while (start > index - 64 && /[\w-]/.test(text[start - 1] ?? "")) start--;
  // In JSON, the n of an escaped line break is no part of the name.
  if (text[start - 1] === "\\") start++;
  const name = text.slice(start, index + matched.length - glue.length);
  if (PUBLIC_NAME.test(name) || text[start - 1] === "$") return undefined;
  if (!password) {
    if (/signing/i.test(name) && FINGERPRINT.test(value)) return undefined;
    const isSecretName = !/key/i.test(matched) || SECRET_KEY.test(name);
    return isSecretName && looksRandom(value) ? "a token or key" : undefined;
  }
  if (!isLiteral(value) || /\s/.test(value)) return undefined;
  if (looksRandom(value)) return "a password";
  // A person's password may be any word, so here the text around it must rule out prose and code.
  const end = index + matched.length + bare.length;
  const [before, after] = [text.slice(Math.max(start - 16, 0), start), text.slice(end, end + 16)];
  const isEchoed = /["'] *$/.test(before) && ECHOED_TO_FILE.test(after);
  const isAlone = quoted !== undefined || isEchoed || END_OF_VALUE.test(after);
  const isAssigned = /[:=]/.test(glue) ? glue === "=" || isAlone : name.startsWith("--");
  const isPasswordName = PASSWORD_NAME.test(name) && !SWITCH_NAME.test(name);
  return isAssigned && isPasswordName && !CODE.test(value) ? "a password" : undefined;
}
