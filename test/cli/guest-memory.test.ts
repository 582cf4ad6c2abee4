import { existsSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { encryptTo } from "../../shared/signing/encrypt.ts";
import { AS_WEB, setUpFetching } from "../support/guest-fetch.ts";
import { honest } from "../support/guest-proxy.ts";
import { runMeasured } from "../support/peak-memory.ts";
import { AGENT } from "../support/process.ts";

const MiB = 1 << 20;
const SIZE = 95 * MiB;

const { broker, proxy, createGuest } = await setUpFetching();
const jws = await broker.text("/image-data?os=debian");

async function measure(args, behave) {
  const guest = await createGuest();
  proxy.behave = behave;
  const result = await runMeasured([...AGENT, ...guest.call(args)], guest.options);
  return { ...result, wrote: existsSync(guest.out) };
}

const swollen = (token, index, part = "A".repeat(SIZE)) =>
  token.split(".").with(index, part).join(".");
const sealed = (content) => (request) => encryptTo(JSON.parse(request.body).key, content());
const nested = () => Buffer.from(`{"a":[${"[],".repeat(SIZE / 4)}0]}`).toString("base64url");

function unannounced({ response }) {
  response.write(".");
  response.end(Buffer.alloc(SIZE, "."));
}

function cutOff({ response }) {
  response.write(Buffer.alloc(SIZE, "."), () => response.destroy());
}

const { peak: usual } = await measure(AS_WEB, honest);

describe("95 MiB is refused with one copy of it in memory", () => {
  test.each([
    ["dots for a JWS", [], () => ".".repeat(SIZE), "not a compact JWS"],
    ["dots of no declared length", [], unannounced, "not a compact JWS"],
    ["dots that are cut off", [], cutOff, "did not come whole"],
    ["text that is not Latin-1", [], () => "€".repeat(SIZE / 3), "not a compact JWS"],
    ["a JWS header of JSON", [], () => swollen(jws, 0, nested()), "not a compact JWS"],
    ["a JWS payload under a true header", [], () => swollen(jws, 1), "bad-signature"],
    ["a JWS signature", [], () => swollen(jws, 2), "not a compact JWS"],
    ["dots for a JWE", AS_WEB, () => ".".repeat(SIZE), "malformed-reply"],
    [
      "a JWE header of JSON",
      AS_WEB,
      async (it) => swollen(await honest(it), 0, nested()),
      "malformed-reply",
    ],
    ["a JWE's content", AS_WEB, async (it) => swollen(await honest(it), 3), "malformed-reply"],
    ["dots in a true JWE", AS_WEB, sealed(() => ".".repeat(SIZE * 0.75)), "not a compact JWS"],
    [
      "a forged JWS in a true JWE",
      AS_WEB,
      sealed(() => swollen(jws, 1, "A".repeat(SIZE * 0.75))),
      "bad-signature",
    ],
    [
      "an error's body",
      [],
      ({ response }) => void response.writeHead(400).end(`[${"[],".repeat(SIZE / 3)}0]`),
      "answered 400",
    ],
  ])(
    "%s",
    async (_, args, behave, reason) => {
      const { code, stderr, peak, wrote } = await measure(args, behave);
      expect({ code, stderr, wrote }).toEqual({
        code: 1,
        stderr: expect.stringContaining(reason),
        wrote: false,
      });
      expect(peak).toBeGreaterThan(0);
      expect(peak - usual).toBeLessThan(1.6 * SIZE);
    },
    120_000,
  );
});
