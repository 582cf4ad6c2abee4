// These tests follow one user through a new project, so they run in order.
import { readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { codeBlock } from "../support/docs.ts";
import { writeFiles } from "../support/files.ts";
import { bootseal, outputOf, ROOT } from "../support/process.ts";
import { COMMIT_AND_CLONE, newcomer } from "./newcomer.ts";
import { followWranglerGuide } from "./wrangler-guide.ts";

const user = await newcomer();
const [project, clone, old] = ["my site", "clone", "old"].map((it) => join(user.home, it));
const README = "infra/project/README.md";
const SERVING = /Listening on (\S+)\n.*verify it:\n(.*?)\n\n.*(export .*?\n)/s;

// This is both TypeScript and JavaScript, so that Node 20 can run it too.
const CLIENT = `
import { BootsealClient, BootsealError } from "bootseal";

const client = new BootsealClient({ url: process.env.BOOTSEAL_URL ?? "", token: process.env.BOOTSEAL_TOKEN ?? "" });
const id = \`node-\${Number.parseInt(process.versions.node)}\`;
const made = await client.createInstance(id, { delivery: "seed-url", selector: { os: "debian" }, userData: "#!/bin/sh" });
// @ts-expect-error The client's types are real: there is no such delivery.
const refusal = await client.createInstance("other", { delivery: "post", selector: { os: "debian" } }).catch((it) => it);
console.log(made.id, refusal instanceof BootsealError);
`;
const CHECKER = `
import { checkCatalogFolder } from "bootseal/node";

const { ok } = await checkCatalogFolder("catalog", { validators: false });
// @ts-expect-error The checker's types are real.
ok satisfies string;
console.log(ok);
`;

/** Runs commands that end with `serve`, on any free port, and then those that `serve` prints. */
async function serve(cwd, commands) {
  const broker = await user.start(cwd, commands.replace("--port 8081", "--port 0"), SERVING);
  expect((await user.run(cwd, broker.match[2])).stdout).toContain("ntp");
  return broker;
}

test("the commands that init prints work, and install Node but not wrangler", async () => {
  const { stderr } = await bootseal(["init", project]);
  await user.adopt();
  await using broker = await serve(project, stderr.split("To try it:\n")[1]);
  expect(broker.output()).toContain("This is Node 20.20.2. Installing Node 24");
  await user.run(project, "test ! -e node_modules/wrangler");
});

test("the README's commands work in a clone, and change nothing that was committed", async () => {
  await user.run(project, COMMIT_AND_CLONE, clone);
  await using _broker = await serve(clone, codeBlock(README, "check catalog"));
  await user.run(clone, codeBlock(README, "npm install"));
  expect((await user.run(clone, "git status --porcelain")).stdout).toBe("");
});

test("a program there imports both entries, with their types, and the client runs on Node 20 too", async () => {
  await writeFiles(clone, { "client.ts": CLIENT, "client.js": CLIENT, "checker.ts": CHECKER });
  const tsc = [join(ROOT, "node_modules/.bin/tsc"), "--noEmit", "--strict", "--module", "nodenext"];
  await outputOf([...tsc, "--types", "node", "client.ts", "checker.ts"], { cwd: clone });

  await using broker = await serve(clone, codeBlock(README, "check catalog"));
  const programs = "node client.js; npx -c 'node client.ts'; npx -c 'node checker.ts'";
  expect((await user.run(clone, broker.match[3] + programs)).stdout).toBe(
    "node-20 true\nnode-24 true\ntrue\n",
  );
});

test("the guide to wrangler dev works there, even once wrangler.toml names a route", async () => {
  await user.run(
    clone,
    "sed -i 's/^# routes/routes/' wrangler.toml && grep -q ^routes wrangler.toml",
  );
  await followWranglerGuide(user, clone, "catalog");
});

test("the guide's trial of the Node host works there", async () => {
  const commands = `export BOOTSEAL_PORT=0\n${codeBlock("docs/deploy-node.md", "--env-file")}`;
  await using server = await user.start(clone, commands, /Listening on (\S+)\n/);
  expect(await (await fetch(`${server.match[1]}/healthz`)).json()).toMatchObject({
    status: "empty",
  });
});

test("--upgrade brings along a project that has the first release's package.json", async () => {
  await bootseal(["init", old]);
  await rm(join(old, "vendor/bootseal/dist/library"), { recursive: true });
  const manifest = {
    private: true,
    scripts: { bootseal: "node vendor/bootseal/dist/cli/bootseal.js" },
    devDependencies: { fflate: "0.8.2" },
  };
  await writeFiles(old, {
    "package.json": JSON.stringify(manifest),
    ".gitignore": "node_modules/\n",
    "checker.mts": CHECKER,
  });
  await user.adopt();
  await user.run(old, "npm install --no-audit");

  expect((await bootseal(["init", old, "--upgrade"])).code).toBe(0);
  await user.adopt();
  await user.run(old, "npm run -s bootseal -- check catalog && test -e node_modules/fflate");
  expect((await user.run(old, "npx -c 'node checker.mts'")).stdout).toBe("true\n");
  expect(await readFile(join(old, ".gitignore"), "utf8")).toContain(".dev.vars");
});
