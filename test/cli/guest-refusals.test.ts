import { describe, expect, test } from "vitest";
import { AS_WEB, setUpFetching } from "../support/guest-fetch.ts";
import {
  breakingOff,
  down,
  honest,
  httpReply,
  raw,
  reencrypting,
  silent,
  tampering,
  withRogueScript,
} from "../support/guest-proxy.ts";
import { makeKeys } from "../support/keys.ts";
import { AGENT, run } from "../support/process.ts";

const { broker, proxy, web, bare, createGuest, expectFailure } = await setUpFetching();

function replaying() {
  let recorded;
  return async (request) => (recorded ??= await honest(request));
}

const endless =
  (size, pauseMs) =>
  ({ response }) => {
    const timer = setInterval(() => response.write(Buffer.alloc(size, "A")), pauseMs);
    response.on("close", () => clearInterval(timer));
  };

const between = (before, after) => async (request) =>
  raw(before + httpReply(200, await honest(request)) + after)(request);

const withTrailer = (value) => async (request) => {
  request.response.write(await honest(request));
  request.response.addTrailers({ a: value });
  request.response.end();
};

describe.each([
  ["an image", []],
  ["an instance", AS_WEB],
])("for %s, nothing is written from", (_, args) => {
  test.each([
    ["a tampered reply", withRogueScript, "bad-signature"],
    [
      "a reply with a part stripped",
      tampering(({ ignition: _, ...rest }) => ({ ...rest, ignition: [] })),
      "bad-signature",
    ],
    [
      "a truncated body",
      async (it) => (await honest(it)).slice(0, -9),
      /bad-signature|malformed-reply/,
    ],
    ["a body cut off", breakingOff, "did not come whole"],
    ["an endless body", endless(4 << 20, 5), "passes the limit of 96 MiB"],
    ["an empty body", () => "", "malformed-reply"],
    [
      "a redirect",
      ({ response, path }) => void response.writeHead(307, { location: broker.url + path }).end(),
      "answered 307",
    ],
  ])("%s", async (_, behave, reason) => {
    proxy.behave = behave;
    await expectFailure(await createGuest(), args, 1, reason);
  });

  test("a replayed reply", async () => {
    proxy.behave = replaying();
    expect((await (await createGuest()).fetch(args)).code).toBe(0);
    await expectFailure(
      await createGuest(),
      args,
      1,
      /wrong-nonce|not encrypted to this request's key/,
    );
  });

  test("a broker with another root", async () => {
    await expectFailure(await createGuest(await makeKeys()), args, 1, "foreign-root");
  });
});

describe("nothing is written from", () => {
  const asBare = ({ forward, path, body }) => forward(path, body.replace(web.token, bare.token));
  const asUbuntu = ({ forward, path }) => forward(path.replace("debian", "ubuntu"));
  const claimsUsage = ({ response }) =>
    void response.writeHead(400).end('{"code":"usage","detail":"a\\nb"}');

  test.each([
    ["another image's reply", [], asUbuntu, 1, "wrong-selector"],
    ["another instance's reply", AS_WEB, asBare, 1, "wrong-credential"],
    ["a reply that was read on the way", AS_WEB, reencrypting((jws) => jws), 1, "wrong-recipient"],
    [
      "a reply that declares a huge size",
      [],
      ({ response }) => response.writeHead(200, { "content-length": 2 ** 40 }).flushHeaders(),
      1,
      "passes the limit",
    ],
    ["an endless trickle", [], endless(1, 100), 1, "slower than"],
    ["a 100 with a length", ["--deadline", "1"], between(httpReply(100), ""), 3, "content-length"],
    ["a reply with a long trailer", [], withTrailer("b".repeat(1000)), 1, "pass 1,000 characters"],
    ["a reply with a trailer in Latin-1", [], withTrailer("\xe9"), 1, "not ASCII"],
    ["an error, which cannot choose the exit code", [], claimsUsage, 1, "answered 400"],
    ["a broker that is down", ["--deadline", "1"], down, 3, "cannot reach"],
    ["a broker that is silent", ["--deadline", "1"], silent, 3, "out of time"],
    ["an unknown channel", ["--channel", "typo"], honest, 1, 'unknown channel "typo"'],
    [
      "a file that holds no token",
      ["--token-file", "os-release"],
      honest,
      1,
      "must hold the instance's token",
    ],
  ])("%s", async (_, args, behave, code, reason) => {
    proxy.behave = behave;
    await expectFailure(await createGuest(), args, code, reason);
  });
});

test.each([
  [["--colour"], "--colour"],
  [["--channel", "a", "--channel", "b"], "--channel is repeated"],
  [["--ca", ""], "--ca has no value"],
  [["--state="], "--state has no value"],
  [["--label", "region"], "NAME=VALUE"],
  [["--deadline", "soon"], "--deadline"],
  [["--token-smbios", "product_serial"], "one of oem"],
  [[...AS_WEB, "--label", "a=b"], "record alone chooses"],
  [[...AS_WEB, "--attestation-command", "./attest"], "exactly one of"],
])("%j is a wrong call, and sends nothing", async (args, reason) => {
  await expectFailure(await createGuest(), args, 2, reason);
  expect(proxy.requests).toEqual([]);
});

test("verify names the line that is not a case", async () => {
  expect(await run([...AGENT, "verify", "--file", "-"], { input: "\n{" })).toMatchObject({
    code: 1,
    stderr: "bootseal-guest: line 2 is not valid JSON (invalid-file)\n",
  });
});

test.each([
  ["after a 100", between("HTTP/1.1 100 Continue\r\n\r\n", "")],
  ["after a 103", between("HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n", "")],
  ["with more bytes in its packet", between("", "more")],
  ["with the longest trailer", withTrailer("b".repeat(999))],
])("a good reply is accepted %s", async (_, behave) => {
  proxy.behave = behave;
  const guest = await createGuest();
  expect((await guest.fetch()).code).toBe(0);
  expect(await guest.read("vendor-data")).toContain("base");
});
