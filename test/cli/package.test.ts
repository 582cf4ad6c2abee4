import { existsSync } from "node:fs";
import { cp, mkdir, rm, symlink, writeFile } from "node:fs/promises";
import { delimiter, dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { beforeAll, describe, expect, test } from "vitest";
import { folderOf } from "../support/catalog.ts";
import { typeCheck } from "../support/consumer.ts";
import { ROOT, run, start } from "../support/process.ts";
import { vendoredCli } from "../support/project.ts";
import { scratchFolder } from "../support/scratch.ts";

// From git, npm installs every development dependency in order to build.
const INSTALL_MS = 15 * 60_000;

// npm runs as a user would have it: on the system's Node, and without this checkout's tools.
const SYSTEM_PATH = process.env.PATH.split(delimiter)
  .filter((folder) => !folder.includes("node_modules"))
  .join(delimiter);
const env = { PATH: dirname(process.execPath) + delimiter + SYSTEM_PATH };

const CONSUMER = `
import { readFileSync } from "node:fs";
import { BootsealError, createBroker, parseTrust, verifyImageData } from "bootseal";

const trust = parseTrust(readFileSync("site/.bootseal/trust.json", "utf8"));
const { claims } = await verifyImageData(readFileSync("site/reply.jws", "utf8"), { trust, selector: { os: "debian" } });
const layers: string[] = claims.layers;
// @ts-expect-error The types are real, and not any.
claims.revision satisfies number;
console.log(layers[0], typeof createBroker, new BootsealError("failed", "").code);
`;

async function succeed(command, cwd, PATH = SYSTEM_PATH) {
  const { code, stdout, stderr } = await run(command, {
    cwd,
    env: { PATH },
    timeoutMs: INSTALL_MS,
  });
  expect(code, `${command.join(" ")}\n${stdout}${stderr}`).toBe(0);
  return stdout;
}

/** Packing builds, which would replace dist/ under the other tests. */
async function copyCheckout() {
  const copy = await scratchFolder("checkout");
  const listed = await succeed(
    ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"],
    ROOT,
  );
  for (const path of listed.split("\0").filter((it) => it && existsSync(join(ROOT, it))))
    await cp(join(ROOT, path), join(copy, path));
  return copy;
}

const SOURCES = {
  async "npm pack"(copy) {
    await symlink(join(ROOT, "node_modules"), join(copy, "node_modules"));
    const name = (await succeed(["npm", "pack", "--silent"], copy)).trim();
    await rm(join(copy, "node_modules"));
    return join(copy, name);
  },
  async "a git URL"(copy) {
    const git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"];
    for (const args of [["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Copy"]])
      await succeed([...git, ...args], copy);
    return `git+${pathToFileURL(copy)}`;
  },
};

describe.each(Object.keys(SOURCES))("installed from %s", (source) => {
  let home = "";
  const inHome = (path) => join(home, path);

  beforeAll(async () => {
    home = await folderOf({
      "package.json": '{ "private": true, "type": "module" }',
      "consumer.ts": CONSUMER,
    });
    const spec = await SOURCES[source](await copyCheckout());
    await succeed(["npm", "install", "--prefer-offline", "--no-audit", "--no-fund", spec], home);
  }, INSTALL_MS);

  test("it runs init, serve and verify, and its library is typed", async () => {
    const [bin, cwd] = [inHome("node_modules/.bin/bootseal"), inHome("site")];
    await succeed([bin, "init", "site"], home, env.PATH);
    const serve = [bin, "serve", "--catalog", "catalog", "--port", "0"];
    await using server = await start(serve, /Listening on (\S+)\n/, { cwd, env });
    await writeFile(
      join(cwd, "reply.jws"),
      await (await fetch(`${server.match[1]}/image-data?os=debian`)).text(),
    );
    const verify = ["verify", "reply.jws", "--trust", ".bootseal/trust.json", "--os", "debian"];
    expect(await succeed([bin, ...verify], cwd, env.PATH)).toMatch(
      /^#cloud-config-archive\n.*ntp/s,
    );

    await succeed([...vendoredCli(cwd), "azure-zip"], cwd);
    expect(existsSync(join(cwd, "vendor/bootseal/dist/cloudflare/worker.js"))).toBe(true);

    expect(await typeCheck(home, "consumer.ts")).toMatchObject({ code: 0, stdout: "" });
    expect(await succeed([process.execPath, "consumer.ts"], home)).toBe(
      "10-time function failed\n",
    );
  });

  test("on too old a Node it says which version it needs", async () => {
    await mkdir(inHome("old"));
    await writeFile(
      inHome("old/age.cjs"),
      'Object.defineProperty(process.versions, "node", { value: "22.1.0" });',
    );
    await writeFile(
      inHome("old/check.mjs"),
      `import { checkCatalogFolder } from "bootseal/node";
      await checkCatalogFolder(".").catch(({ message }) => console.error(message));
      process.exit(1);`,
    );
    const nodes = [[process.execPath, "--require", inHome("old/age.cjs")]];
    // A really old one too, where the machine has it.
    const system = await succeed(["node", "-p", "process.versions.node"], home);
    if (Number.parseInt(system, 10) < 24) nodes.push(["node"]);
    for (const node of nodes) {
      for (const program of [
        ".bin/bootseal",
        ".bin/bootseal-guest",
        "bootseal/dist/node/server.js",
        "../old/check.mjs",
      ]) {
        const result = await run([...node, inHome(`node_modules/${program}`), "--help"], {
          env: { PATH: SYSTEM_PATH },
        });
        expect([result.code, result.stderr.slice(0, 200)], program).toEqual([
          1,
          expect.stringContaining("needs Node 24 or later"),
        ]);
      }
    }
  });
});
