import { folderOf } from "../support/catalog.ts";
import { CLI, run } from "../support/process.ts";
import { provider } from "../support/provider.ts";
import { catalogOf } from "./catalogs.ts";
import { brokerWith, keys } from "./hosts.ts";
import { printTable, timeEach } from "./measure.ts";

const ROUNDS = 5;

const succeed = (command, options) => async () => {
  const { code, stderr } = await run(command, options);
  if (code !== 0) throw new Error(`${command.join(" ")} exited with ${code}: ${stderr}`);
};
const environmentOf = ({ url }) => ({ BOOTSEAL_URL: url, BOOTSEAL_TOKEN: keys.tokens.admin });

export async function benchCatalogCommands() {
  const commands = {
    check: "check catalog --no-validators",
    render: "render --os debian",
    explain: "explain --os debian",
    diff: "diff catalog",
    report: "report catalog --out report.html",
    publish: "publish catalog",
  };
  const images = Array.from(
    { length: 40 },
    (_, index) => `- { name: i${index}, os: debian, release: ${100 + index} }\n`,
  ).join("");
  const columns = [];
  const ofLayers = [10, 1000, 10_000].map((layers) => [
    { ...catalogOf(layers, { padding: 1024 }), "images.yaml": images },
    { "00-base/time.yaml": "#cloud-config\n" },
  ]);
  const { files: ofRows } = provider(1000);
  const otherRow = { "values.yaml": ofRows["values.yaml"].replace("time.site-0", "old") };
  // The broker serves each catalog with one change, which is what `diff` then finds.
  for (const [files, change] of [...ofLayers, [ofRows, otherRow]]) {
    await using broker = await brokerWith("node", { ...files, ...change });
    const cwd = await folderOf(
      Object.fromEntries(Object.entries(files).map(([path, text]) => [`catalog/${path}`, text])),
    );
    const times = [];
    for (const line of Object.values(commands)) {
      times.push(
        ...(await timeEach(
          [succeed([...CLI, ...line.split(" ")], { cwd, env: environmentOf(broker) })],
          ROUNDS,
        )),
      );
    }
    columns.push(times);
  }
  const rows = Object.keys(commands).map((name, index) => [
    `\`${name}\``,
    ...columns.map((times) => times[index]),
  ]);
  printTable(
    "Catalog commands",
    [
      "Command",
      "10 layers, ms",
      "1,000 layers, ms",
      "10,000 layers, ms",
      "5 layers of 1,000 rows, ms",
    ],
    rows,
  );
}
