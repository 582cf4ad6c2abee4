import { globSync, readFileSync } from "node:fs";
import { cp, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { folderOf, stepsOf } from "../support/catalog.ts";
import { codeBlock } from "../support/docs.ts";
import { brokerForFile } from "../support/file-broker.ts";
import { ROOT, run } from "../support/process.ts";
import { generateSshKey } from "../vm/support/ssh.ts";
import { runTool, toolsFolder } from "./tools.ts";

const block = (marker) => codeBlock("docs/opentofu.md", marker);
const catalog = (word) => ({ "a/layer.yaml": "", "a/a.yaml": stepsOf(word) });
const broker = await brokerForFile(catalog("first"));
const { publicKey } = await generateSshKey();

const RECIPE = readFileSync(join(ROOT, "infra/opentofu/bootseal.tf"), "utf8");
const [SETTINGS] = block("tofu init").split("\n");
const SECRET = "tenant-secret-".repeat(3);
// A byte order mark, CRLF, a template, an accent that Unicode would compose, and every byte.
const USER_DATA = Buffer.concat([
  Buffer.from(`${SECRET}\ufeff\r\n$\{a} %{b} e\u0301`),
  Buffer.from(Array.from({ length: 256 }, (_, byte) => byte)),
]);

/** Has OpenTofu take providers from one folder, which also stops it from asking a registry. */
async function mirrorSettings() {
  const folder = await folderOf({ "bootseal.tf": RECIPE });
  const [, address] = /provider\[(.*)\]/.exec(
    (await runTool(["tofu", "providers"], folder)).stdout,
  );
  const mirror = join(folder, "mirror");
  // conda-forge files the provider under another owner than its authors do.
  const [provider] = globSync(join(toolsFolder(), "plugins/*/*/restapi"));
  await cp(provider, join(mirror, address), { recursive: true });
  return `provider_installation {\n  filesystem_mirror { path = "${mirror}" }\n}\n`;
}
const MIRROR = await mirrorSettings();

/** The guide's configuration, under an id of the test's own. */
async function configuration(id) {
  const named = (text) => text.replaceAll('"web-1"', `"${id}"`);
  const cwd = await folderOf({
    "bootseal.tf": RECIPE,
    "main.tf": named(block("locals {")),
    "key.pub": `${publicKey}\n`,
    ".tofurc": MIRROR,
  });
  await writeFile(join(cwd, "user-data"), USER_DATA);
  const env = {
    PATH: `${join(toolsFolder(), "bin")}:${process.env.PATH}`,
    HOME: cwd,
    TF_CLI_CONFIG_FILE: join(cwd, ".tofurc"),
    TF_CLI_ARGS: "-no-color",
    BOOTSEAL_URL: broker.url,
    BOOTSEAL_TOKEN: broker.keys.tokens.instances,
  };
  const shell = (script) =>
    run(["bash", "-ec", `${SETTINGS}\n${named(script)}`], { cwd, env, input: "yes\n" });

  /** Runs commands, none of which may print a secret, and returns what they printed. */
  async function tofu(script, exitCode = 0) {
    const { code, stdout, stderr } = await shell(script);
    const output = stdout + stderr;
    expect(code, output).toBe(exitCode);
    expect(output).not.toMatch(new RegExp(`${id}\\.[\\w-]{43}`));
    for (const secret of [env.BOOTSEAL_TOKEN, SECRET, btoa(SECRET)])
      expect(output).not.toContain(secret);
    return output;
  }

  return {
    tofu,
    read: (name) => readFile(join(cwd, name), "utf8"),
    seedUrl: async () => (await shell("tofu output -raw seed_url")).stdout,
    async edit(from, to) {
      const path = join(cwd, "main.tf");
      await writeFile(path, (await readFile(path, "utf8")).replaceAll(from, to));
    },
  };
}

const instance = (id) => broker.api("GET", `/v1/instances/${id}`);

test("the guide registers, updates, replaces and deletes an instance, and prints no secret", async () => {
  const { tofu, read, seedUrl, edit } = await configuration("web-1");
  await tofu(block("tofu init"));
  const url = await seedUrl();
  expect(Buffer.from(await (await fetch(`${url}user-data`)).arrayBuffer())).toEqual(USER_DATA);
  expect(await broker.text(`${url}meta-data`)).toContain(publicKey);
  expect(await tofu("tofu show")).toContain('restapi_object.registration["web-1"]');

  const state = await read("terraform.tfstate");
  expect(state).toContain(url);
  expect(state).toContain(USER_DATA.toString("base64"));
  expect(state).not.toContain(broker.keys.tokens.instances);

  await broker.api("POST", `${url}report`, { state: "ready" });
  const revision = await broker.publish(catalog("second"));
  await tofu("tofu plan -detailed-exitcode");

  await edit(/hostname = .*/g, 'metaData = { rack = "7" }');
  await tofu("tofu plan -out=change; tofu show change; tofu apply change");
  const { body: updated } = await instance("web-1");
  expect(updated).toMatchObject({
    metaData: { rack: "7" },
    revision: broker.revision,
    status: { state: "ready" },
  });
  expect(updated).not.toHaveProperty("hostname");
  expect(await seedUrl()).toBe(url);
  expect(await broker.text(`${url}vendor-data`)).toContain("first");

  await edit('"seed-url"', '"token"');
  expect(await tofu("tofu apply", 1)).toContain("delivery-fixed");
  await edit("seed_urls", "tokens");
  await tofu(block("-replace="));
  expect((await instance("web-1")).body).toMatchObject({
    delivery: "token",
    revision,
    status: { state: "pending" },
  });
  expect(await seedUrl()).toMatch(/^web-1\.[\w-]{43}$/);

  await tofu("tofu destroy");
  expect((await instance("web-1")).status).toBe(404);
});

test("an id that is taken is left alone by an apply, a change of id and a destroy", async () => {
  await broker.register("taken", { hostname: "theirs" });
  const { body } = await instance("taken");
  const { tofu, edit } = await configuration("mine");
  await tofu(block("tofu init"));
  await edit('"mine"', '"taken"');
  expect(await tofu("tofu apply", 1)).toContain("precondition-failed");
  await tofu("tofu destroy");
  expect((await instance("taken")).body).toEqual(body);
  expect((await instance("mine")).status).toBe(404);
});

test("a plan misses an edit from outside, but stops for an instance that is gone or is another's", async () => {
  const { tofu, seedUrl } = await configuration("drifting");
  await tofu(block("tofu init"));
  await broker.api("PATCH", "/v1/instances/drifting", { hostname: "edited" });
  await tofu("tofu plan -detailed-exitcode");

  await broker.api("DELETE", "/v1/instances/drifting");
  expect(await tofu("tofu plan", 1)).toContain("deleted or replaced outside");
  await tofu(`${block("state rm")}tofu apply`);
  expect((await fetch(`${await seedUrl()}user-data`)).status).toBe(200);

  await broker.api("DELETE", "/v1/instances/drifting");
  await broker.register("drifting");
  expect(await tofu("tofu plan", 1)).toContain("deleted or replaced outside");
});

test("without the provider's setting for secrets, nothing is registered and no token is printed", async () => {
  const { tofu } = await configuration("careless");
  const careless = (command) => `API_DATA_IS_SENSITIVE= tofu ${command}`;
  expect(await tofu(`tofu init; ${careless("apply")}`, 1)).toContain("Set API_DATA_IS_SENSITIVE");
  expect((await instance("careless")).status).toBe(404);
  await tofu("tofu apply");
  await tofu(careless("show"));
  await tofu(careless("plan"), 1);
  await tofu(careless("destroy"));
});

test("the recipe is formatted as OpenTofu would", async () => {
  const result = await runTool(["tofu", "fmt", "-check", "-diff"], join(ROOT, "infra/opentofu"));
  expect(result).toMatchObject({ code: 0 });
});
