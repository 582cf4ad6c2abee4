/** A secret in a text. */
export interface Secret {
  offset: number;
  what: string;
  /** It was known only by a name beside it, so it may be no secret at all. */
  isGuess?: true;
}

// This matches the start of a real secret. It skips variables, format strings, locked accounts and
// placeholder words.
const VALUE = String.raw`(?!(?:pass(?:word|wd)?|R|RANDOM|null|true|false)\b)[^\s"'$%{<*!\x60]`;

// Each of these begins with fixed text and reads a bounded way on, so a search takes linear time.
const PATTERNS: [what: string, pattern: RegExp][] = [
  [
    "a private key",
    /-----BEGIN [A-Z0-9 ]{0,32}PRIVATE KEY|PrivateKey *= *[\w+/]{43}=|AGE-SECRET-KEY-1\w{58}|PuTTY-User-Key-File-/,
  ],
  ["a password hash", /\$(?:[1567]|2[abxy]|g?y|argon2i?d?)\$(?:[\w./=,+]{1,40}\$){0,3}[\w./]{20}/],
  ["a password in a URL", new RegExp(String.raw`://[^\s/:@"']{1,128}:${VALUE}[^\s/@"']{0,256}@`)],
  [
    "a password",
    new RegExp(String.raw`chpasswd(?<=[\w-]:${VALUE}[^\s"']{0,128}["']? *\| *(?:sudo )?chpasswd)`),
  ],
  [
    "a password",
    new RegExp(String.raw`chpasswd[ \w-]{0,16}<<(?:<|.{1,32}\n)\s{0,64}["']?[\w.-]{1,32}:${VALUE}`),
  ],
  [
    "a password",
    new RegExp(String.raw`echo +["']?${VALUE}[^\s"']{0,128}["']? *\| *(?:sudo )?passwd --stdin`),
  ],
  ["a password", new RegExp(`subscription-manager .{0,200}--password[= ]["']?${VALUE}`)],
  ["a subscription token", /\b(?:pro|ua) attach +(?:--[\w-]{1,32} +){0,4}["']?[A-Z]\w{11}/],
  ["a subscription token", /(?:--activation-?key|--regcode|SUSEConnect +-r)[= ]["']?[\w-]/],
  // These are the tokens of GitHub, GitLab, Slack, Tailscale, Vault, Stripe, Docker Swarm and k3s.
  [
    "an access token",
    /\b(?:gh[opsu]_|github_pat_|gl(?:pat|rt)-|xox[abp]-|tskey-|hvs\.|sk_live_|SWMTKN-1-|K10[\da-f]{64}::)(?=[\w:-]{0,40}\d)[\w:-]{20}/,
  ],
];

/** Finds the secrets that their own form, or the command that takes them, makes certain. */
export function knownSecrets(text: string): Secret[] {
  return PATTERNS.flatMap(([what, pattern]) => {
    const match = pattern.exec(text);
    return match ? { offset: match.index + match[0].length - 1, what } : [];
  });
}
