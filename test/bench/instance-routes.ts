import { randomBytes } from "node:crypto";
import { createRecipient } from "../../shared/signing/encrypt.ts";
import { ed25519Key } from "../support/ssh-keys.ts";
import { catalogOf, oneOf } from "./catalogs.ts";
import { brokerWith, keys, startServer } from "./hosts.ts";
import { interleave, printTable } from "./measure.ts";

export const AUTHORIZATION = `authorization: Bearer ${keys.tokens.admin}\r\n`;
const SSH_KEY = ed25519Key();
const { key } = await createRecipient();

const recordOf = (delivery, userDataBytes) => ({
  delivery,
  selector: { os: "debian", release: "12" },
  hostname: "vm",
  sshKeys: [SSH_KEY],
  userData: randomBytes(userDataBytes).toString("base64"),
});

/** Returns the tokens. */
export async function registerMany(broker, name, count, recordOf) {
  const tokens = [];
  const indexes = Array.from({ length: count }).keys();
  const register = async () => {
    for (const index of indexes)
      tokens.push((await broker.register(`${name}-${index}`, recordOf(index))).token);
  };
  await Promise.all(Array.from({ length: 8 }, register));
  return tokens;
}

async function fleet(host, size, userDataBytes) {
  const broker = await brokerWith(host, catalogOf(10));
  const register = (delivery, share) =>
    registerMany(broker, delivery, size * share, () => recordOf(delivery, userDataBytes));
  const tokens = {
    "seed-url": await register("seed-url", 0.75),
    token: await register("token", 0.25),
  };
  // Each fleet gets a fresh process, so that earlier work on the heap cannot skew the comparison.
  await broker.stop();
  const restarted = await startServer(host, "broker", { state: broker.state });
  const { revision } = (await restarted.api("GET", "/v1/channels/stable")).body;
  return {
    ...restarted,
    revision,
    tokens,
    record: JSON.stringify(recordOf("seed-url", userDataBytes)),
  };
}

const seed =
  (part) =>
  ({ tokens, edgeHeaders }) => ({
    path: `/seed/${oneOf(tokens["seed-url"])}/${part}`,
    headers: edgeHeaders,
  });
const anyInstance = ({ tokens }) => `/v1/instances/${oneOf(tokens["seed-url"]).split(".")[0]}`;
const call = (method, path, body) => ({
  method,
  path,
  headers: AUTHORIZATION,
  body: JSON.stringify(body),
});
const REQUESTS = {
  ...Object.fromEntries(
    ["meta-data", "user-data", "vendor-data", "network-config", "ignition"].map((part) => [
      `seed \`${part}\``,
      seed(part),
    ]),
  ),
  "`/instance-data`": ({ tokens }) => ({
    method: "POST",
    path: "/instance-data",
    body: JSON.stringify({
      delivery: "token",
      credential: oneOf(tokens.token),
      nonce: crypto.randomUUID(),
      key,
    }),
  }),
  "`/image-data`, fresh nonce": () =>
    `/image-data?os=debian&release=12&nonce=${crypto.randomUUID()}`,
  "Read an instance": (server) => ({ path: anyInstance(server), headers: AUTHORIZATION }),
  "List 100 instances": () => ({ path: "/v1/instances", headers: AUTHORIZATION }),
  "Read a channel": () => ({ path: "/v1/channels/stable", headers: AUTHORIZATION }),
  "`/healthz`": () => "/healthz",
  JWKS: () => "/.well-known/jwks.json",
  "`/openapi.json`": () => "/openapi.json",
  "Nova's target": () => ({
    method: "POST",
    path: "/openstack/vendor-data",
    headers: AUTHORIZATION,
    body: JSON.stringify({ "image-id": crypto.randomUUID() }),
  }),
  "Read a revision": ({ revision }) => call("GET", `/v1/revisions/${revision}`),
  "Export an instance": (server) =>
    call("GET", anyInstance(server).replace("/v1/", "/v1/objects/")),
  "Promote, to no change": () => call("POST", "/v1/channels/stable/promote", { from: "stable" }),
  "Roll back, to no change": ({ revision }) =>
    call("POST", "/v1/channels/stable/rollback", { revision }),
  "Update an instance": (server) => call("PATCH", anyInstance(server), { hostname: "other" }),
  // This is measured last, since it adds instances.
  "Register an instance": ({ record }) => ({
    method: "PUT",
    path: `/v1/instances/${crypto.randomUUID()}`,
    headers: AUTHORIZATION,
    body: record,
  }),
};

export async function benchInstances(host, { rounds, instances }) {
  await using small = await fleet(host, 100, 1024);
  await using large = await fleet(host, instances, 1024);
  await using heavy = await fleet(host, 100, 1024 * 1024);
  const rows = [];
  for (const [name, request] of Object.entries(REQUESTS)) {
    const cases = [small, large, heavy].map((server) => ({ server, next: () => request(server) }));
    const [few, many, big] = await interleave(cases, Math.ceil(rounds / 2));
    rows.push([name, few.cpu, few.p50, few.p99, many.cpu, many.ratioTo(few), big.cpu]);
  }
  const header = [
    "Request",
    "100 instances, µs",
    "p50, ms",
    "p99, ms",
    `${instances} instances, µs`,
    "Ratio",
    "1 MiB of user-data, µs",
  ];
  printTable(`Instances on ${host}`, header, rows);
}
