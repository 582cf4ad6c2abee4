import { decodeProtectedHeader } from "jose";
import { catalogOf, fleetQueries, freshNonce, unseenQueries } from "./catalogs.ts";
import { brokerWith, startServer } from "./hosts.ts";
import { sendLoad } from "./load.ts";
import { interleave, printTable } from "./measure.ts";

const ROUTES = [
  { name: "`/image-data`", path: (query) => `/image-data?${query}` },
  {
    name: "`/image-data`, fresh nonce",
    path: (query) => `/image-data?${query}&${freshNonce()}`,
    signs: true,
  },
  { name: "`/vendor-data`", path: (query) => `/vendor-data?${query}` },
  { name: "`/ignition`", path: (query) => `/ignition?${query}`, os: "flatcar" },
];

/**
 * Sets the baseline up to do the broker's work for `path`: to return the same reply or sign the
 * same payload, and to log a similar line.
 */
async function mirror(broker, baseline, path, signs) {
  const response = await broker.request(path);
  const reply = await response.text();
  const { pathname, searchParams } = new URL(path, broker.url);
  searchParams.delete("nonce");
  const body = {
    text: signs ? Buffer.from(reply.split(".")[1], "base64url").toString() : reply,
    header: signs && decodeProtectedHeader(reply),
    headers: Object.fromEntries(
      ["content-type", "cache-control"].map((name) => [name, response.headers.get(name)]),
    ),
    line: {
      method: "GET",
      route: pathname,
      selector: Object.fromEntries(searchParams),
      revision: "0".repeat(64),
      status: 200,
      outcome: "ok",
    },
  };
  const prefix = signs ? "/signed" : "/bytes";
  await baseline.request(prefix + pathname, { method: "PUT", body: JSON.stringify(body) });
  return { prefix, size: reply.length };
}

export async function benchReplies(host, { rounds, peer }) {
  const rows = [];
  await using baseline = await startServer(host, "baseline");
  for (const bytes of [4096, 512 * 1024]) {
    await using broker = await brokerWith(host, catalogOf(10, { bytes }));
    for (const { name, path, signs, os } of ROUTES) {
      const query = fleetQueries(os);
      const { prefix, size } = await mirror(broker, baseline, path(query()), signs);
      const cases = [
        { server: broker, next: () => path(query()) },
        { server: baseline, next: () => prefix + path(query()) },
      ];
      const [ours, bare, theirs] = await interleave(
        peer && host === "node" && bytes === 4096 ? [...cases, peer] : cases,
        rounds,
      );
      rows.push([
        name,
        size / 1024,
        ours.cpu,
        ours.p50,
        ours.p99,
        bare.cpu,
        ours.ratioTo(bare),
        theirs?.cpu,
        theirs?.ratioTo(ours),
      ]);
    }
  }
  const header = [
    "Route",
    "Reply, KiB",
    "CPU, µs",
    "p50, ms",
    "p99, ms",
    "Baseline, µs",
    "To baseline",
    "Peer, µs",
    "Peer to ours",
  ];
  printTable(`Image routes on ${host}`, header, rows);
}

export async function benchCatalogSize(host, { rounds }) {
  await using small = await brokerWith(host, catalogOf(10));
  await using large = await brokerWith(host, catalogOf(10_000));
  // Sets that never come again would push the others out of a cache that they shared.
  await using flooded = await brokerWith(host, catalogOf(10_000));
  const rows = [];
  for (const { name, path, os } of ROUTES) {
    const load = (server, spread, mix?) => {
      const query = unseenQueries(spread, os, mix);
      return { server, next: () => path(query()) };
    };
    const spread = load(large, 9995);
    // Nearly every set is asked for once first. The last case shows what a first request costs.
    await sendLoad(large.url, 60_000, spread.next);
    const [few, ...others] = await interleave(
      [load(small, 5), load(large, 100), spread, load(flooded, 9995, true)],
      rounds,
    );
    rows.push([name, few.cpu, ...others.flatMap((it) => [it.cpu, it.ratioTo(few)])]);
  }
  const header = [
    "Route",
    "10 layers, µs",
    ...["150", "15,000", "75 million"].flatMap((sets) => [
      `10,000 layers, ${sets} sets, µs`,
      "Ratio",
    ]),
  ];
  printTable(`Selectors not seen before, on ${host}`, header, rows);
}
