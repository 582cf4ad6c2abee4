import { catalogOf } from "./catalogs.ts";
import { brokerWith } from "./hosts.ts";
import { interleave, printTable } from "./measure.ts";
import { recordOf, times, withCopies } from "./populate.ts";
import { BOOT_REQUESTS, OTHER_REQUESTS } from "./requests.ts";

// The requests that no boot waits for share most of their code, so each needs less time to be compiled.
const SHORT_WARM_UP_MS = 400;

async function fleet(host, size, userDataBytes) {
  const broker = await brokerWith(host, catalogOf(10));
  const [counts, tokens] = [{}, {}];
  for (const [delivery, share] of Object.entries({ "seed-url": 0.75, token: 0.25 })) {
    const register = async (id) =>
      (await broker.register(id, recordOf(delivery, userDataBytes))).token;
    tokens[delivery] = await times(100 * share, (index) => register(`first-${delivery}-${index}`));
    counts[`first-${delivery}-0`] = (size - 100) * share;
  }
  const filled = await withCopies(host, broker, counts);
  for (const it of Object.keys(tokens))
    tokens[it] = tokens[it].concat(filled.tokens[`first-${it}-0`]);
  const { revision } = (await filled.api("GET", "/v1/channels/stable")).body;
  const record = recordOf("seed-url", userDataBytes);
  return { ...filled, revision, tokens, record, recordText: JSON.stringify(record) };
}

export async function benchInstances(host, { rounds, instances }) {
  await using small = await fleet(host, 100, 1024);
  await using heavy = await fleet(host, 100, 1024 * 1024);
  // This comes last, since a VM may drop an idle store from its page cache while others are filled.
  await using large = await fleet(host, instances, 1024);
  const rows = [];
  for (const [requests, share, warmUpMs] of [
    [BOOT_REQUESTS, 1 / 2],
    [OTHER_REQUESTS, 1 / 5, SHORT_WARM_UP_MS],
  ]) {
    for (const [name, entry] of Object.entries(requests)) {
      const [request, prepare] = [entry].flat();
      const cases = [small, large, heavy].map((server) => {
        let prepared = [];
        return {
          server,
          next: () => request(server, prepared.pop()),
          async prepare(count) {
            if (prepare)
              prepared = await times(count, (index) => prepare(server, `spare-${index}`));
          },
        };
      });
      const [few, many, big] = await interleave(cases, Math.ceil(rounds * share), warmUpMs);
      rows.push([name, few.cpu, few.p50, few.p99, many.cpu, many.ratioTo(few), big.cpu]);
    }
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
