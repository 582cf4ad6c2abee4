import { existsSync } from "node:fs";
import { rm } from "node:fs/promises";
import * as fc from "fast-check";
import { expect, test, vi } from "vitest";
import { BootsealError } from "../../shared/errors.ts";
import { limits } from "../../shared/limits.ts";
import { AS_WEB, setUpFetching } from "../support/guest-fetch.ts";
import { honest, httpReply, raw, startProxy } from "../support/guest-proxy.ts";
import { AGENTS, run } from "../support/process.ts";
import { ODD_REPLIES } from "./support/odd-replies.ts";
import { inParallel, UNDER_VALGRIND } from "./support/runners.ts";

const { broker, createGuest, fetchInProcess } = await setUpFetching();

// No reply here is this long. Reserving the real limit for each fetch in this process would cost a
// third of the run in garbage collection.
vi.spyOn(limits, "replyBytes", "get").mockReturnValue(256 * 1024);

const chunk = (text) => `${text.length.toString(16)}\r\n${text}\r\n`;
const CHUNKED = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n";
const FRAMINGS = [
  (body) => `HTTP/1.1 200 OK\r\nContent-Type: a/b\r\nContent-Length: ${body.length}\r\n\r\n${body}`,
  (body) => `${CHUNKED}${chunk(body.slice(0, 9))}${chunk(body.slice(9))}0\r\nTrailer: x\r\n\r\n`,
  (body) => `HTTP/1.1 100 Continue\r\n\r\nHTTP/1.0 200 OK\r\n\r\n${body}`,
];
const INSERTS = [
  ...[
    "",
    "\r",
    "\n",
    "\r\n",
    "\r\n\r\n",
    "\0",
    " ",
    "\t",
    ":",
    ";",
    ",",
    "-",
    "+",
    ".",
    "0",
    "\xff",
  ],
  ...[
    "ffffffffffffffff",
    "99999999999999999999",
    "0x10",
    "1e3",
    "HTTP/1.1 101 X\r\n",
    "A".repeat(70_000),
  ],
  ...["\r\nContent-Length: 1", "\r\nContent-Length: -1", "\r\nTransfer-Encoding: chunked"],
  ...[
    "\r\nConnection: upgrade\r\nUpgrade: x",
    "\r\nContent-Encoding: gzip",
    "\r\nx: y".repeat(3000),
  ],
];

// A negative place counts from the end. Most edits fall near the two ends, where the framing is.
const edit = fc.tuple(
  fc.oneof({ arbitrary: fc.integer({ min: -24, max: 80 }), weight: 5 }, fc.nat(1500)),
  fc.constantFrom(0, 0, 1, 1, 2, 8, Infinity),
  fc.constantFrom(...INSERTS),
);
const mangling = fc.record({
  args: fc.constantFrom([], AS_WEB),
  frame: fc.constantFrom(...FRAMINGS),
  edits: fc.array(edit, { minLength: 1, maxLength: 2 }),
});
const manglings = (numRuns) => fc.sample(fc.noBias(mangling), { seed: 1, numRuns });
const apply = (text, [at, cut, insert]) => text.slice(0, at) + insert + text.slice(at).slice(cut);

async function startMangler({ frame, edits }) {
  const proxy = await startProxy(broker);
  proxy.behave = async (request) => {
    // The agent tries again after some failures. A refusal then ends its run.
    if (proxy.requests.length > 1) return void request.response.writeHead(418).end();
    const bytes = Buffer.from(edits.reduce(apply, frame(await honest(request))), "latin1");
    raw(bytes)(request);
  };
  return proxy;
}

async function fetchThrough(agent, reply) {
  await using proxy = await startMangler(reply);
  const guest = await createGuest();
  const { code, stderr } = await run(
    [...agent, ...guest.call(reply.args, proxy.url)],
    guest.options,
  );
  const written = existsSync(guest.out) && (await guest.read("vendor-data"));
  // Thousands of these folders would otherwise pile up until the run ends.
  await rm(guest.folder, { recursive: true });
  return { code, stderr, written };
}

const REFUSED = {
  code: 1,
  stderr: expect.stringMatching(/^bootseal-guest: .*(?:answered \d+: .*|\([a-z]+-[a-z-]+\))\n$/),
  written: false,
};
const honestly = (args) => fetchThrough(AGENTS.node, { args, frame: FRAMINGS[0], edits: [] });
const [IMAGE, INSTANCE] = [await honestly([]), await honestly(AS_WEB)];
const truthFor = ({ args }) => (args === AS_WEB ? INSTANCE : IMAGE);

/** Checks that a fetch ends in the true data or in one of the agent's own errors, and says which. */
async function isAcceptedBy(agent, reply, name) {
  const result = await fetchThrough(agent, reply);
  expect.soft(result, name).toEqual(result.code === 0 ? truthFor(reply) : REFUSED);
  return result.code === 0;
}

/** The same check of the agent's code in this process, since starting Node costs eight native runs. */
async function isAcceptedOnNode(reply, name) {
  await using proxy = await startMangler(reply);
  const result = await fetchInProcess(reply.args, proxy.url).then(
    ({ claims }) => claims["vendor-data"],
    (error) => error,
  );
  if (result instanceof BootsealError) return false;
  expect.soft(result, name).toBe(truthFor(reply).written);
  return true;
}

test.each([
  ["10,000 mangled HTTP replies", AGENTS.native, 10_000],
  ["a sample of them, under valgrind,", UNDER_VALGRIND, 10],
])(
  "%s end as on Node, in the true data or in one of the agent's own errors",
  async (_, agent, count) => {
    const whole = [[], AS_WEB].map((args) => ({ args, frame: FRAMINGS[1], edits: [] }));
    const verdicts = await inParallel([...whole, ...(await manglings(count))], 32, async (it) => {
      const name = JSON.stringify(it.edits).slice(0, 200);
      // Each fetch gets its own random reply, in which an edit may happen to put a character in place
      // of its equal. A difference between the parsers shows every time.
      for (let tries = 0; tries < 20; tries++) {
        const verdict = await isAcceptedBy(agent, it, name);
        if (verdict === (await isAcceptedOnNode(it, name))) return verdict;
      }
      expect.soft(name, "the agents disagree").toBeUndefined();
    });
    expect(new Set(verdicts)).toEqual(new Set([true, false]));
  },
);

test("replies that HTTP parsers are known to disagree on end as on Node, but for those listed", async () => {
  const differences = {};
  await inParallel(Object.entries(ODD_REPLIES), 8, async ([name, frame]) => {
    const reply = { args: [], frame, edits: [] };
    const isAccepted = await isAcceptedBy(AGENTS.native, reply, name);
    if (isAccepted !== (await isAcceptedBy(AGENTS.node, reply, name)))
      differences[name] = isAccepted ? "only native accepts" : "only Node accepts";
  });
  expect(differences).toEqual({
    // Only Node counts the spaces after a value towards its limit, and neither parser passes them on.
    "a padded header": "only native accepts",
    "a padded trailer": "only native accepts",
    // Node's parser also knows two protocols for streaming media, which no broker speaks.
    'status "ICE/1.0 200 OK"': "only Node accepts",
    'status "RTSP/1.0 200 OK"': "only Node accepts",
  });
});

test("a hang-up at any of a reply's first and last 70 bytes is refused", async () => {
  const places = Array.from({ length: 140 }, (_, index) => index - 70);
  const replies = FRAMINGS.flatMap((frame) =>
    places.map((at) => ({ args: AS_WEB, frame, edits: [[at, Infinity, ""]] })),
  );
  await inParallel(replies, 8, async (reply) => {
    const name = `framing ${FRAMINGS.indexOf(reply.frame)}, at ${reply.edits[0][0]}`;
    expect.soft(await fetchThrough(AGENTS.native, reply), name).toEqual(REFUSED);
  });
});

test("a good body is refused unless its status is 200", async () => {
  await inParallel(Array.from({ length: 1000 }).keys().toArray(), 8, async (status) => {
    const frame = (body) => httpReply(String(status).padStart(3, "0"), body, true);
    const result = await fetchThrough(AGENTS.native, { args: [], frame, edits: [] });
    expect.soft(result, String(status)).toEqual(status === 200 ? IMAGE : REFUSED);
  });
});
