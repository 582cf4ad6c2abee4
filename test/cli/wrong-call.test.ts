import { expect, test } from "vitest";
import { folderOf } from "../support/catalog.ts";
import { expectInert } from "../support/hostile-text.ts";
import { virtualMachine, yamlOf } from "../support/kubevirt.ts";
import { bootseal } from "../support/process.ts";
import { freePort } from "../support/server.ts";

const cwd = await folderOf({});
const PUT = "instance put web --delivery seed-url --os debian --admin ops";
const INSTALL = "install-guest --root . --url https://a.test --trust trust.json --mode beside";

test.each([
  ["frobnicate", "unknown command"],
  ["render", '"os" is required'],
  ["render --os a --os b", "repeated"],
  ["explain --os a --label region", "NAME=VALUE"],
  ["serve --port http", "whole number"],
  ["history", "BOOTSEAL_URL"],
  [`${PUT} --user-data=`, "--user-data must name a file"],
  [`${PUT} --network-config=`, "--network-config must name a file"],
  [`${PUT} --password-hash-file=`, "--password-hash-file must name a file"],
  [`${PUT} --ssh-keys keys --ssh-keys=`, "--ssh-keys must name a file"],
  ["instance update web --patch=", "--patch must name a file"],
  [`${INSTALL} --ca=`, "--ca must name a file"],
  ["keys init --issuer a --offline=", "--offline must name a folder"],
  // The catalog is missing, so that this could not listen even if the address were accepted.
  ["serve --catalog missing --host=", "--host must name an address"],
])("%s is a wrong call", async (words, reason) => {
  expect(await bootseal(words.split(" "), { cwd })).toMatchObject({
    code: 2,
    stdout: "",
    stderr: expect.stringContaining(reason),
  });
});

test.each(["history", "doctor --trust trust.json"])(
  "%s refuses a password in BOOTSEAL_URL, and does not print it",
  async (words) => {
    const BOOTSEAL_URL = `http://ops:hunter2@127.0.0.1:${await freePort()}`;
    const env = { BOOTSEAL_URL, BOOTSEAL_TOKEN: "any" };
    const { code, stdout, stderr } = await bootseal(words.split(" "), { cwd, env });
    expect([code, stderr]).toEqual([2, expect.stringContaining("with no user")]);
    expect(stdout + stderr).not.toContain("hunter2");
  },
);

test("a field's name in a tenant's manifest stays text in the list of faults", async () => {
  const vm = yamlOf(virtualMachine({ cloudInitNoCloud: { "##[error]\u202e": "" } }));
  const { stderr } = await bootseal(`${PUT} --kubevirt -`.split(" "), { input: vm });
  expect(stderr).toMatch(/^ {2}.*unknown field/m);
  expectInert(stderr);
});
