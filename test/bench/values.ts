import { provider } from "../support/provider.ts";
import { oneOf } from "./catalogs.ts";
import { brokerWith } from "./hosts.ts";
import { interleave, printTable } from "./measure.ts";

/** Writes a provider's layers out for each region, as it would have to without a table. */
function writtenOut({ files, regions }) {
  const layers = Object.entries(files).filter(([path]) => path.includes("/"));
  const copiesFor = (region) =>
    layers.map(([path, text]) => [
      path.replace("/", `-${region}/`),
      text
        .replace(/each: region\nmatch: \{/, `match: { labels: { region: ${region} },`)
        .replace(/\$\{\{ (\w+) \}\}/g, `$1.${region}.example.com`),
    ]);
  return Object.fromEntries(regions.flatMap(copiesFor));
}

export async function benchValues(host, { rounds }) {
  const catalog = provider(30);
  await using plain = await brokerWith(host, writtenOut(catalog));
  await using filled = await brokerWith(host, catalog.files);
  // The label makes each selector new, so that no answer is remembered by its URL.
  const query = () =>
    `os=${oneOf(catalog.images).os}&label.region=${oneOf(catalog.regions)}&label.id=${crypto.randomUUID()}`;
  const rows = [];
  for (const route of ["/vendor-data", "/image-data"]) {
    const cases = [plain, filled].map((server) => ({ server, next: () => `${route}?${query()}` }));
    const [before, after] = await interleave(cases, rounds);
    rows.push([`\`${route}\``, before.cpu, after.cpu, after.ratioTo(before)]);
  }
  printTable(`Values on ${host}`, ["Route", "150 layers, µs", "5 and a table, µs", "Ratio"], rows);
}
