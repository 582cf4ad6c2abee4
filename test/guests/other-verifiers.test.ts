import { describe, expect, test } from "vitest";
import { folderOf, marked } from "../support/catalog.ts";
import { codeBlock } from "../support/docs.ts";
import { brokerForFile } from "../support/file-broker.ts";
import { makeKeys } from "../support/keys.ts";
import { run } from "../support/process.ts";

const NONCE = "0123456789abcdef";
const QUERY = "os=ubuntu&release=24.04";
const broker = await brokerForFile({
  ...marked("genuine"),
  "10-mark/a.sh": "#!/bin/sh\necho é😀\n",
});

describe.each([
  ["jose", ["sh", "-c", codeBlock("docs/protocol.md", "jose jws ver")]],
  ["PyJWT", ["/usr/bin/python3", "-c", codeBlock("docs/protocol.md", "import jwt")]],
])("the documented recipe for %s", (_, recipe) => {
  async function verify({
    query = `${QUERY}&nonce=${NONCE}`,
    change = (jws) => jws,
    trust = broker.keys.trust,
  } = {}) {
    const files = {
      "reply.jws": change(await broker.text(`/image-data?${query}`)),
      "trust.json": JSON.stringify(trust),
    };
    return run(recipe, { cwd: await folderOf(files), env: { NONCE, LANG: "C.UTF-8" } });
  }

  test("prints the vendor-data of a good reply", async () => {
    const { code, stdout, stderr } = await verify();
    expect([code, stderr]).toEqual([0, ""]);
    expect(stdout.trimEnd()).toBe((await broker.text(`/vendor-data?${QUERY}`)).trimEnd());
  });

  test("prints nothing for a changed reply, another root, nonce or selector, or an old keyset", async () => {
    const forge = (payload) =>
      Buffer.from(
        Buffer.from(payload, "base64url").toString().replace("genuine", "changed"),
      ).toString("base64url");
    for (const attempt of [
      { change: (jws) => jws.replace(/(?<=\.)[^.]+(?=\.)/, forge) },
      { trust: (await makeKeys()).trust },
      { trust: { ...broker.keys.trust, minKeysetVersion: 2 } },
      { query: `${QUERY}&nonce=x${NONCE}` },
      { query: `os=debian&nonce=${NONCE}` },
    ]) {
      expect(await verify(attempt)).toMatchObject({ code: 1, stdout: "" });
    }
  });
});
