import { request as forward } from "node:http";
import { buffer } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import { afterAll, expect, test } from "vitest";
import { doctor, failuresOf, like, startPublished } from "../support/doctor.ts";
import { serve } from "../support/server.ts";

const healthy = await startPublished();
afterAll(() => healthy.stop());

/** Runs doctor through a proxy that may change each reply. */
async function doctorBehind(meddle) {
  await using proxy = await serve(async (request, response) => {
    const { method, url } = request;
    const headers = { authorization: request.headers.authorization ?? "" };
    const real = await healthy.request(url, {
      method,
      headers,
      body: method === "GET" ? null : await buffer(request),
    });
    const reply = {
      status: real.status,
      headers: Object.fromEntries(real.headers),
      body: await real.text(),
    };
    const changed = { ...reply, ...meddle(request, reply) };
    const { "content-length": _, ...kept } = { ...reply.headers, ...changed.headers };
    response.writeHead(changed.status, kept).end(changed.body);
  });
  return await failuresOf(healthy, { env: { BOOTSEAL_URL: proxy.url } });
}

test.each([
  [
    "a redirect",
    ({ url }) =>
      url.startsWith("/seed/") && { status: 301, headers: { location: "/elsewhere" }, body: "" },
    { "seed URLs": like(/redirected to "\/elsewhere".*final URL/) },
  ],
  [
    "a bot check",
    ({ headers }) =>
      headers["user-agent"].startsWith("Ignition") && { status: 403, body: "error code: 1010" },
    { Ignition: like(/403.*bot checks/) },
  ],
  [
    "a sign-in page",
    () => ({ status: 200, headers: { "content-type": "text/html" }, body: "<p>" }),
    { broker: like(/a web page/) },
  ],
  [
    "compression, which only Ignition cannot undo",
    ({ url }, { body }) =>
      /^\/(ignition|vendor-data)/.test(url) && {
        headers: { "content-encoding": "gzip" },
        body: gzipSync(body),
      },
    { Ignition: like(/"gzip" compression.*no-transform/) },
  ],
  [
    "a cache",
    ({ url }) => url.startsWith("/vendor-data") && { headers: { age: "60" } },
    { "cloud-init": like(/outlive a rollback/) },
  ],
  [
    "a rewritten reply",
    ({ url }, { body }) => url.startsWith("/vendor-data?os=debian") && { body: `${body} ` },
    { "image debian-12": like(/differs from the signed reply/) },
  ],
  [
    "a blocked POST",
    ({ method }) => method === "POST" && { status: 405, body: "" },
    { "instance data": like(/405/) },
  ],
])("it finds %s", async (_, meddle, failures) => {
  expect(await doctorBehind(meddle)).toEqual(failures);
});

const PROXY = "127.0.0.2";
const APPENDS = ({ socket }) => ({ "x-forwarded-for": socket.remoteAddress });

/** Runs doctor through a proxy that has an address of its own, and adds headers. */
async function doctorThrough(headersFor, settings) {
  await using broker = await startPublished({ settings });
  await using proxy = await serve((request, response) => {
    const headers = { ...request.headers, ...headersFor(request) };
    const options = { method: request.method, headers, localAddress: PROXY };
    request.pipe(
      forward(broker.url + request.url, options, (reply) =>
        reply.pipe(response.writeHead(reply.statusCode, reply.headers)),
      ),
    );
  });
  return await doctor(broker, { env: { BOOTSEAL_URL: proxy.url } });
}

test.each([
  ["is not trusted", APPENDS, ""],
  ["names no caller", () => ({}), PROXY],
  ["names no address", () => ({ "x-forwarded-for": "unknown" }), PROXY],
  ["is not trusted, and names no caller", () => ({}), ""],
])("a proxy that %s fails, since no guest gets a seed", async (_, headersFor, trusted) => {
  const settings = { BOOTSEAL_SEED_NETWORKS: "127.0.0.1", BOOTSEAL_TRUSTED_PROXIES: trusted };
  expect((await doctorThrough(headersFor, settings)).failures).toEqual({
    "seed URLs": like(/every guest.*name the proxy in BOOTSEAL_TRUSTED_PROXIES.*X-Forwarded-For/),
  });
});

test.each([
  ["admits this machine", APPENDS, "127.0.0.1", undefined],
  ["refuses an operator's", () => ({ "x-forwarded-for": "192.0.2.1" }), "127.0.0.1", undefined],
  ["refuses the broker's own", APPENDS, "10.0.0.0/8", like(/from another machine/)],
])(
  "a proxy set up as advised passes if BOOTSEAL_SEED_NETWORKS %s",
  async (_, headersFor, networks, warning) => {
    const settings = { BOOTSEAL_SEED_NETWORKS: networks, BOOTSEAL_TRUSTED_PROXIES: PROXY };
    const { failures, warnings } = await doctorThrough(headersFor, settings);
    expect([failures, warnings["seed URLs"]]).toEqual([{}, warning]);
  },
);
