import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { describe, expect, test, vi } from "vitest";
import { createInPlaceRecipient } from "../../infra/guest/in-place.ts";
import { limits } from "../../shared/limits.ts";
import { randomSecret } from "../../shared/signing/claims.ts";
import { splitCompact } from "../../shared/signing/compact.ts";
import { AS_WEB, setUpFetching } from "../support/guest-fetch.ts";
import {
  breakingOff,
  createCertificate,
  EARLY_ENDS,
  honest,
  httpReply,
  raw,
  startProxy,
} from "../support/guest-proxy.ts";
import { AGENT, RUNTIME, run } from "../support/process.ts";

const { broker, proxy, web, createGuest, fetchInProcess, expectFailure } = await setUpFetching();
const [PROGRAM, ...SCRIPT] = AGENT;

// For a reply of unknown length the agent reserves room up to the limit. At the real limit,
// thousands of such replies keep this process busy collecting garbage.
vi.spyOn(limits, "replyBytes", "get").mockReturnValue(64 * 1024);

describe.each([
  ["an image", []],
  ["an instance", AS_WEB],
])("a fetch for %s", (_, args) => {
  const outcome = () =>
    fetchInProcess(args).then(
      () => "ok",
      (error) => `${error.name} ${error.code}`,
    );

  test.each(EARLY_ENDS)("fails on %s", async (_, behave, code, reason) => {
    proxy.behave = behave;
    await expectFailure(await createGuest(), [...args, "--deadline", "1"], code, reason);
  });

  // These two run in this process, since they make thousands of exchanges. The native agent has
  // tests of its own for them.
  test.runIf(RUNTIME === "node")("refuses a good body unless its status is 200", async () => {
    for (let status = 0; status < 1000; status++) {
      const digits = String(status).padStart(3, "0");
      proxy.behave = async (request) =>
        raw(httpReply(digits, await honest(request), true))(request);
      expect(await outcome(), digits).toMatch(
        status === 200 ? /^ok$/ : /^BootsealError (failed|unreachable)$/,
      );
    }
  });

  test.runIf(RUNTIME === "node").each([
    // Here the hang-up itself ends the body, so only verification can tell that it is short. These
    // edges cover all of an image's reply. The middle of an instance's has its own test below.
    ["no length", (body) => `HTTP/1.1 200 OK\r\n\r\n${body}`, 1000],
    // Here HTTP itself notices a short body, so only the first and last 70 bytes are tried.
    ["a length", (body) => httpReply(200, body), 70],
    [
      "chunks",
      (body) =>
        `HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n${body.length.toString(16)}\r\n${body}\r\n0\r\n\r\n`,
      70,
    ],
  ])("fails on a hang-up at any byte of a reply with %s", async (_, frame, edge) => {
    let length = Infinity;
    for (let sent = 0; sent <= length; sent++) {
      if (sent > edge) sent = Math.max(sent, length - edge);
      proxy.behave = async (request) => {
        const bytes = frame(await honest(request));
        length = bytes.length;
        raw(bytes.slice(0, sent))(request);
      };
      const result = await outcome();
      expect(result, `after ${sent} bytes`).toMatch(sent === length ? /^ok$/ : /^BootsealError /);
    }
  });

  test.each(["SIGTERM", "SIGINT", "SIGHUP", "SIGKILL"])(
    "writes nothing when %s ends it",
    async (signal) => {
      const guest = await createGuest();
      const child = spawn(PROGRAM, [...SCRIPT, ...guest.call(args)], guest.options);
      proxy.behave = () => void child.kill(signal);
      expect(await once(child, "close")).toEqual([null, signal]);
      expect(existsSync(guest.out)).toBe(false);
    },
  );

  test("fails when memory runs out", async () => {
    const guest = await createGuest();
    const child = spawn(PROGRAM, [...SCRIPT, ...guest.call(args)], guest.options);
    proxy.behave = async (request) => {
      await run(["prlimit", `--pid=${child.pid}`, "--data=1", "--core=0"]);
      return (await honest(request)).padEnd(32 << 20);
    };
    const [code] = await once(child, "close");
    expect([code === 0, proxy.requests.length > 0, existsSync(guest.out)]).toEqual([
      false,
      true,
      false,
    ]);
  });
});

// An instance's reply is too long to fetch again for each of its bytes.
test.runIf(RUNTIME === "node")(
  "an instance's reply that is cut at any byte does not open",
  async () => {
    const { key, decrypt } = createInPlaceRecipient();
    const body = JSON.stringify({
      delivery: "token",
      credential: web.token,
      nonce: randomSecret(),
      key,
    });
    const jwe = await (await broker.request("/instance-data", { method: "POST", body })).bytes();
    for (let length = 0; length < jwe.length; length++)
      expect(() => decrypt(jwe.slice(0, length)), `after ${length} bytes`).toThrow(
        "not encrypted to",
      );
    expect(splitCompact(decrypt(jwe), 3)).toBeDefined();
  },
);

// Only on Node can a test replace a function inside the program.
test.runIf(RUNTIME === "node")(
  "a command whose work never settles exits 1, where Node would exit silently",
  async () => {
    const guest = await createGuest();
    const stall =
      'data:text/javascript,import fs from "node:fs"; fs.promises.open = () => new Promise(() => {})';
    for (const args of [
      guest.call([]),
      ["status"],
      ["boot", "network"],
      ["azure", "--ovf=ovf", "--out=out"],
    ]) {
      expect(
        await run([PROGRAM, "--import", stall, ...SCRIPT, ...args], guest.options),
      ).toMatchObject({
        code: 1,
        stderr: "bootseal-guest: the command stopped before its work was done\n",
      });
    }
  },
);

// After these replies, Node with its defaults hangs as it exits in about one run of three.
test.runIf(RUNTIME === "node")(
  "the agent exits after replies of no length over HTTPS",
  async () => {
    const certificate = await createCertificate("127.0.0.1");
    await using secure = await startProxy(broker, certificate);
    secure.behave = breakingOff;
    const fetchOnce = async () =>
      expectFailure(await createGuest(), ["--ca", certificate.ca], 1, "not come whole", secure.url);
    await Promise.all(Array.from({ length: 16 }, fetchOnce));
  },
);

test("a result that cannot be printed is a failure", async () => {
  expect(await run(["sh", "-c", '"$@" >/dev/full', "-", ...AGENT, "--version"])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("cannot print the result"),
  });
});
