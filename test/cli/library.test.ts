import { readFile, symlink } from "node:fs/promises";
import { delimiter, join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { openSqliteStore } from "../../functions/hosts/node/sqlite-store.ts";
import { startBroker } from "../support/broker.ts";
import { folderOf, marked } from "../support/catalog.ts";
import { createClient } from "../support/client.ts";
import { consumerOf, typeCheck } from "../support/consumer.ts";
import { codeBlock } from "../support/docs.ts";
import { startWorker } from "../support/hosts/worker.ts";
import { layer } from "../support/layer.ts";
import { bootseal, outputOf, ROOT } from "../support/process.ts";

const { BootsealClient, BootsealError, checkCatalog, createBroker } = await import(
  join(ROOT, "dist/library/index.js")
);
const { checkCatalogFolder } = await import(join(ROOT, "dist/library/node.js"));

const USER_DATA = "#cloud-config\npackages: [nginx]\n";
// These play the guest: they print the user-data that it gets, and report that it is ready.
const START_VM = {
  ts: `async function startVm(url: string) {
    process.stdout.write(await (await fetch(url + "user-data")).text());
    await fetch(url + "report", { method: "POST", body: '{"state":"ready"}' });
  }\n`,
  sh: `start_vm() { curl -sSf "$1"user-data; curl -sSf "$1"report -d '{"state":"ready"}'; }\n`,
};

let broker;
beforeAll(async () => {
  broker = await startBroker();
  await broker.publish(marked("first"));
});
afterAll(() => broker.stop());

describe("the API guide", () => {
  test("its TypeScript is well typed, and runs as it is written", async () => {
    const page = await readFile(join(ROOT, "docs/api.md"), "utf8");
    const blocks = Array.from(page.matchAll(/^```ts\n(.*?)^```$/gms), ([, code]) => code);
    const cwd = await consumerOf({
      "guide.ts": START_VM.ts + blocks.join(""),
      "trust.json": JSON.stringify(broker.keys.trust),
    });
    await symlink(await folderOf(marked("second")), join(cwd, "catalog"));
    expect(await typeCheck(cwd, "guide.ts")).toMatchObject({ code: 0, stdout: "" });
    expect(
      await outputOf([process.execPath, "guide.ts"], {
        cwd,
        env: { ...broker.env, NO_COLOR: "1" },
      }),
    ).toBe(
      `${USER_DATA}ready [] []\n${USER_DATA}deleted web-1\n${USER_DATA}true []\n[ '10-mark' ]\n`,
    );
    expect(await broker.text("/vendor-data?os=debian&channel=canary")).toContain("second");
  });

  test("its curl commands run as they are written", async () => {
    const script = START_VM.sh + codeBlock("docs/api.md", "curl -sS");
    const cwd = await folderOf({ "user-data": USER_DATA.repeat(9) });
    expect(await outputOf(["sh", "-c", script], { cwd, env: broker.env })).toBe(
      `${USER_DATA.repeat(9)}ready\nwww\npending\n`,
    );
    expect((await broker.api("GET", "/v1/instances/web-3")).status).toBe(404);
  });
});

test("the client's types refuse what the broker would", async () => {
  const mistakes = [
    'client.createInstance("a", { delivery: "post", selector: { os: "debian" } })',
    'client.createInstance("a", { delivery: "token" })',
    'client.updateInstance("a", { admin: { name: 1 } })',
    'client.promote("stable", { form: "canary" })',
    'client.listInstances({ state: "redy" })',
    '(await client.getInstance("a")).status.state satisfies number',
    '(await client.getChannel("a")).history[0].at satisfies number',
    "(await checkCatalog({})).revision satisfies string",
  ];
  const cwd = await consumerOf({
    "wrong.ts": `import { type BootsealClient, checkCatalog } from "bootseal";
      declare const client: BootsealClient;
      ${mistakes.map((line) => `// @ts-expect-error\n${line};`).join("\n")}`,
  });
  expect(await typeCheck(cwd, "wrong.ts")).toMatchObject({ code: 0, stdout: "" });
});

test("importing the package loads neither the broker nor the checker, until each is called", async () => {
  const cwd = await consumerOf({
    "loads.js": `import { readFileSync } from "node:fs";
      import { registerHooks } from "node:module";
      let code = "";
      registerHooks({ load(url, context, next) {
        if (url.startsWith("file:")) code += readFileSync(new URL(url), "utf8");
        return next(url, context);
      } });
      const show = () => console.log(["no route has this", "in no layer"].map((it) => code.includes(it)).join());
      const { checkCatalog, createBroker } = await import("bootseal");
      show();
      await createBroker({ environment: {}, log() {} }).ready.catch(() => {});
      show();
      await checkCatalog({});
      show();`,
  });
  expect(await outputOf([process.execPath, "loads.js"], { cwd })).toBe(
    "false,false\ntrue,false\ntrue,true\n",
  );
});

test("the exported broker answers a request that comes before it has loaded", async () => {
  const { fetch } = createBroker({
    environment: broker.keys.secrets,
    openStore: () => ({}),
    log() {},
  });
  const ask = async () => (await fetch(new Request("http://broker.test/openapi.json"))).status;
  expect([await ask(), await ask()]).toEqual([200, 200]);
});

test("the exported broker answers when it is called as a Worker is, with two more objects", async () => {
  await using store = openSqliteStore(":memory:");
  const { fetch } = createBroker({
    environment: broker.keys.secrets,
    openStore: () => store,
    log() {},
  });
  const client = createClient("http://broker.test", broker.keys, (it) => fetch(it, {}, {}));
  // Together these documents outgrow the cache, so the last ones are left in pieces.
  const pools = Array.from({ length: 12 }, (_, pool) =>
    layer(`${pool}`, `match: { labels: { pool: p${pool} } }`, `final_message: pool ${pool}`),
  );
  const script = `#!/bin/sh\n# ${"x".repeat(1_000_000)}\n`;
  await client.publish(Object.assign({ "all/layer.yaml": "", "all/long.sh": script }, ...pools));
  for (const pool of pools.keys())
    expect((await client.request(`/vendor-data?os=a&label.pool=p${pool}`)).status).toBe(200);
});

test("the client and the checker run in a Worker", async () => {
  const cwd = await consumerOf({
    "worker.js": `import { BootsealClient, checkCatalog } from "bootseal";
      export default { async fetch(request) {
        const { files, ...options } = await request.json();
        const client = new BootsealClient({ ...options, fetch, signal: request.signal });
        const { revision } = await client.createRevision(await checkCatalog(files));
        await client.createInstance("worker", { delivery: "token", selector: { os: "debian" }, revision, userData: "é" });
        const code = await client.waitForReport("worker", { waitMs: 300 }).catch((error) => error.code);
        return Response.json([revision, [...(await client.getUserData("worker"))], code]);
      } };`,
  });
  const worker = await startWorker(join(cwd, "worker.js"));
  const files = marked("worker");
  const body = JSON.stringify({ url: broker.url, token: broker.keys.tokens.admin, files });
  const reply = await fetch(worker.url, { method: "POST", body })
    .then((it) => it.text())
    .finally(worker.stop);
  expect(reply).toBe(JSON.stringify([await broker.upload(files), [0xc3, 0xa9], "not-reported"]));
});

test("the client runs on the machine's own Node, which may be as old as 20", async () => {
  const cwd = await consumerOf({
    "old.js": `import { BootsealClient } from "bootseal";
      const { BOOTSEAL_URL: url, BOOTSEAL_TOKEN: token } = process.env;
      const client = new BootsealClient({ url, token, signal: new AbortController().signal });
      await client.createInstance("old", { delivery: "token", selector: { os: "fedora" }, userData: "a" });
      for await (const id of client.listInstances({ os: "fedora" }))
        console.log(...(await client.getUserData(id)), await client.waitForReport(id, { waitMs: 1 }).catch((it) => it.code));`,
  });
  const folders = process.env.PATH.split(delimiter).filter((it) => !it.includes("node_modules"));
  const env = { ...broker.env, PATH: folders.join(delimiter), NO_COLOR: "1" };
  expect(await outputOf(["node", "old.js"], { cwd, env })).toBe("97 not-reported\n");
});

describe("the checker", () => {
  const CATALOGS = {
    clean: marked("clean"),
    empty: {},
    faulty: { ...marked("faulty"), "20-bad/layer.yaml": "mtach: 1\n", "stray.txt": "" },
    "not text": { "10-a/layer.yaml": "", "10-a/a.sh": new Uint8Array([0xff, 0xfe]) },
  };
  const findings = ({ ok, revision, layers, problems }) => ({ ok, revision, layers, problems });
  const command = async (...args) =>
    JSON.parse((await bootseal(["check", "--json", ...args])).stdout);
  const client = () => new BootsealClient({ url: broker.url, token: broker.keys.tokens.publish });

  test.each(Object.entries(CATALOGS))("it finds what the command does: %s", async (name, files) => {
    const folder = await folderOf(files);
    const printed = await command(folder, "--strict");
    expect(printed.ok).toBe(name === "clean");
    expect(await checkCatalogFolder(folder, { strict: true })).toMatchObject(printed);
    for (const given of [files, new Map(Object.entries(files))])
      expect(findings(await checkCatalog(given, { strict: true }))).toEqual(findings(printed));
  });

  test("a result is published under its own revision, without the files that a catalog ignores", async () => {
    const files = { ...marked("own"), ".env": "SECRET=1", ".DS_Store": new Uint8Array([0xff]) };
    const checked = await checkCatalog({
      ...files,
      "10-mark/layer.yaml": Buffer.from("\ufeff# é\r\n"),
    });
    expect(Object.keys(checked.files)).toEqual(Object.keys(marked("own")));
    expect((await client().createRevision(checked)).revision).toBe(checked.revision);
  });

  test("a folder that was read only in part cannot be published", async () => {
    const folder = await folderOf(marked("partial"));
    await symlink(join(await folderOf({ "a.sh": "" }), "a.sh"), join(folder, "10-mark/a.sh"));
    const checked = await checkCatalogFolder(folder);
    expect(checked.problems).toMatchObject([{ file: "10-mark/a.sh", severity: "error" }]);
    await expect(client().createRevision(checked)).rejects.toMatchObject({
      code: "invalid-catalog",
    });
  });

  test("a folder goes through the outside validators, unless they are turned off", async () => {
    const folder = await folderOf({ "10-a/layer.yaml": "", "10-a/a.sh": "#!/bin/bash\necho a\n" });
    const bash = async (options) =>
      (await checkCatalogFolder(folder, options)).validators.find(({ name }) => name === "bash -n")
        .status;
    expect([await bash({}), await bash({ validators: false })]).toEqual(["ran", "skipped"]);
  });

  test("a missing folder throws the error class that the main entry exports", async () => {
    await expect(checkCatalogFolder(join(await folderOf({}), "none"))).rejects.toBeInstanceOf(
      BootsealError,
    );
  });
});
