import { expect, test } from "vitest";
import { sshKeyFault } from "../../shared/instances/ssh-keys.ts";
import { ed25519Key, wire } from "../support/ssh-keys.ts";

const KEY = ed25519Key("a comment, with spaces");

test.each([
  KEY,
  ed25519Key("").trim(),
  KEY.replace(" ", "\t"),
  `restrict,PTY,from="10.0.0.0/8",command="echo \\"a, b\\" \\n" ${KEY}`,
])("%j is a key", (line) => {
  expect(sshKeyFault(line)).toBeUndefined();
});

test.each(
  [
    ...["\n", "\r", "\v", "\f", "\x1c", "\x85", "\u2028"].map((lineBreak) => [
      `${KEY}${lineBreak}${KEY}`,
      "line break",
    ]),
    [`${KEY} ${KEY}`, "second key"],
    [`command="open ${KEY}`, "key type"],
    [`no-such-option ${KEY}`, "key type"],
    [KEY.replace("ssh-ed25519", "ssh-rsa"), "not of the type"],
    [KEY.replace(/(?<=AAAA.{20})/, " "), "cut short"],
    [`ssh-rsa ${wire("ssh-rsa", [1, 0, 1], Buffer.alloc(64, 1))}`, "cut short"],
    [`ssh-dss ${wire("ssh-dss")}`, "DSA"],
    ["-----BEGIN RSA PRIVATE KEY-----", "private key"],
    [`${KEY} ${"x".repeat(16 * 1024)}`.slice(0, 16 * 1024 + 1), "16 KiB"],
  ].map(([line, reason]) => ({ line, reason })),
)("refuses, for its reason: $reason", ({ line, reason }) => {
  expect(sshKeyFault(line)).toContain(reason);
});
