import { readFile, stat } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { cloudConfig, folderOf, marked } from "../support/catalog.ts";
import { writeFiles } from "../support/files.ts";
import { bootseal, CLI, outputOf, run, start } from "../support/process.ts";
import { scratchFolder } from "../support/scratch.ts";

async function serve(cwd, catalog) {
  const server = await start(
    [...CLI, "serve", "--port", "0", "--catalog", catalog],
    /Listening on (\S+)\n.*export .*\n/s,
    { cwd },
  );
  const url = server.match[1];
  return {
    ...server,
    url,
    cli: async (...args) => {
      const token = await readFile(join(cwd, ".bootseal/admin-token"), "utf8");
      return outputOf([...CLI, ...args], { env: { BOOTSEAL_URL: url, BOOTSEAL_TOKEN: token } });
    },
    vendorData: async () => (await fetch(`${url}/vendor-data?os=a`)).text(),
  };
}

test("the commands that serve prints give the verified vendor-data, which render gives too", async () => {
  const [cwd, catalog] = [await scratchFolder("serve"), await folderOf(marked("hello"))];
  await using server = await serve(cwd, catalog);
  const [, url] = /curl -sS '(.+)' -o reply\.jws/.exec(server.output());
  await writeFiles(cwd, { "reply.jws": await (await fetch(url)).text() });
  const verified = await run(
    [...CLI, .../^ {2}bootseal (verify .*)$/m.exec(server.output())[1].split(" ")],
    {
      cwd,
    },
  );
  expect(verified).toMatchObject({ code: 0, stdout: expect.stringContaining("hello") });
  expect(
    (await bootseal(["render", "--catalog", catalog, "--os", "ubuntu", "--readable"])).stdout,
  ).toBe(verified.stdout);
});

test("it publishes each good change, and keeps the last good one through a bad one", async () => {
  const catalog = await folderOf(marked("one"));
  await using server = await serve(await scratchFolder("serve"), catalog);
  await writeFiles(catalog, marked("two"));
  await expect.poll(server.vendorData).toContain("two");
  await writeFiles(catalog, { "10-mark/mark.yaml": cloudConfig("runcmds: []") });
  await expect.poll(server.output).toMatch(/mark\.yaml:2: error.*Not published/s);
  expect(await server.vendorData()).toContain("two");
});

test("a second serve that finds the port taken changes nothing", async () => {
  const cwd = await scratchFolder("serve");
  await using server = await serve(cwd, await folderOf(marked("one")));
  const args = [
    "serve",
    "--port",
    new URL(server.url).port,
    "--catalog",
    await folderOf(marked("two")),
  ];
  expect(await bootseal(args, { cwd })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("cannot listen"),
  });
  expect(JSON.parse(await server.cli("history", "--json")).history).toHaveLength(1);
});

test("its keys and instances outlast a restart, and only their owner can read them", async () => {
  const [cwd, catalog] = [await scratchFolder("serve"), await folderOf(marked("one"))];
  const state = (name) => join(cwd, ".bootseal", name);
  const first = await serve(cwd, catalog);
  const trust = await readFile(state("trust.json"), "utf8");
  const { token } = JSON.parse(
    await first.cli("instance", "put", "a", "--delivery", "seed-url", "--os", "a", "--json"),
  );
  await first.stop();

  await using second = await serve(cwd, catalog);
  expect(await (await fetch(`${second.url}/seed/${token}/meta-data`)).text()).toBe(
    "instance-id: a\n",
  );
  expect(await readFile(state("trust.json"), "utf8")).toBe(trust);
  for (const name of [
    "admin-token",
    "bootseal.db",
    "bootseal.db-wal",
    "offline/root-key.json",
    "broker/secrets.json",
  ]) {
    expect((await stat(state(name))).mode & 0o077, name).toBe(0);
  }
});

test("a rollback outlasts a restart and a saved file, until the catalog changes or is published", async () => {
  const [cwd, catalog] = [await scratchFolder("serve"), await folderOf(marked("good"))];
  {
    await using first = await serve(cwd, catalog);
    await writeFiles(catalog, marked("faulty"));
    await expect.poll(first.vendorData).toContain("faulty");
    await first.cli("rollback");
    await writeFiles(catalog, { "README.md": "Notes", ...marked("faulty") });
    await expect.poll(first.output).toContain("was rolled back");
  }
  await using second = await serve(cwd, catalog);
  expect(second.output()).toMatch(/Not published: revision \w+ was rolled back.*bootseal publish/);
  expect(await second.vendorData()).toContain("good");
  await second.cli("publish", catalog);
  expect(await second.vendorData()).toContain("faulty");
  await second.cli("rollback");
  await writeFiles(catalog, marked("mended"));
  await expect.poll(second.vendorData).toContain("mended");
});
