import { globSync, readFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { cacheEntry } from "../guests/support/cache.ts";
import { folderOf, marked } from "../support/catalog.ts";
import { createClient } from "../support/client.ts";
import { startAzure, unpackAzureZip } from "../support/hosts/azure.ts";
import { makeKeys } from "../support/keys.ts";
import { AGENT, CLI, outputOf, ROOT } from "../support/process.ts";
import { vendoredCli } from "../support/project.ts";
import { ed25519Key } from "../support/ssh-keys.ts";
import { settingsReadOn } from "./settings-read.ts";
import { ORIGINS, runTool } from "./tools.ts";

const READ_BY_THE_HOST = /^(?:AzureWebJobs|APPLICATIONINSIGHTS_)/;
const readJson = async (...path) => JSON.parse(await readFile(join(...path), "utf8"));
const compile = (path, cwd) => runTool(["bicep", "build", "--no-restore", "--stdout", path], cwd);

async function compileEdited(edit) {
  const read = async (name) => [
    name,
    edit(await readFile(join(ROOT, "infra/azure", name), "utf8")),
  ];
  const files = await Promise.all(["main.bicep", "vault.bicep"].map(read));
  return compile("main.bicep", await folderOf(Object.fromEntries(files)));
}

test("Bicep warns of a misspelt property, so its silence means something", async () => {
  const { stderr } = await compileEdited((it) =>
    it.replace("scaleAndConcurrency", "scaleAndConcurency"),
  );
  expect(stderr).toContain("scaleAndConcurency");
});

// This Bicep has no types for the vault's API version.
test("the vault's properties are right in the last API version that Bicep can check", async () => {
  const older = (text) => text.replace("@2026-02-01", "@2023-07-01");
  expect(await compileEdited(older)).toMatchObject({ code: 0, stderr: "" });
  const { stderr } = await compileEdited((it) => older(it).replace("enableRbac", "enableRbca"));
  expect(stderr).toContain("enableRbcaAuthorization");
});

test("the zip publishes, registers and serves on Node 22", async () => {
  const keys = await makeKeys();
  const node = join(await cacheEntry("deploy-tools"), "node-22/bin/node");
  expect(await outputOf([node, "--version"])).toMatch(/^v22\./);
  await using host = await startAzure(
    { ...keys.secrets, BOOTSEAL_SEED_NETWORKS: "127.0.0.1" },
    undefined,
    node,
  );
  const broker = createClient(host.url, keys);
  const starter = globSync(["*/*", "*.yaml"], { cwd: join(ROOT, "infra/catalog") }).map((path) => [
    path,
    readFileSync(join(ROOT, "infra/catalog", path), "utf8"),
  ]);
  await broker.publish({ ...Object.fromEntries(starter), ...marked("old") });
  const record = {
    hostname: "a",
    sshKeys: [ed25519Key()],
    admin: { name: "ops" },
    userData: btoa("x"),
  };
  const { token } = await broker.register("stock", record);
  for (const path of ["/image-data?os=debian", `/seed/${token}/ignition`, "/openapi.json"])
    expect((await broker.request(path)).status).toBe(200);

  // The API's thread must pass on the host's own refusal, and the Functions host must route PATCH.
  const chunked = await broker.request("/v1/revisions", {
    method: "POST",
    headers: { authorization: `Bearer ${keys.tokens.admin}` },
    body: new Blob(["{}"]).stream(),
    duplex: "half",
  });
  expect(await chunked.text()).toContain("on Azure, a body needs a Content-Length");
  expect((await broker.api("PATCH", "/v1/nothing", {})).body.code).toBe("unknown-route");

  const verifying = await broker.register("verifying", { ...record, delivery: "token" });
  const cwd = await folderOf({ token: verifying.token });
  const options = ["--url", host.url, "--trust", keys.paths.trust, "--token-file", "token"];
  await outputOf([...AGENT, "fetch", ...options, "--out", "seed", "--state", "state"], { cwd });
  expect(await readFile(join(cwd, "seed/vendor-data"), "utf8")).toContain("final_message: old");
});

describe.each(Object.keys(ORIGINS))("from %s", async (origin) => {
  const [cwd, keys] = await Promise.all([ORIGINS[origin](), makeKeys()]);
  const compiled = await compile("infra/azure/main.bicep", cwd);
  const template = () => JSON.parse(compiled.stdout);
  const resourcesIn = ({ resources }) =>
    Object.values(resources).flatMap((it) =>
      it.properties?.template ? resourcesIn(it.properties.template) : it,
    );
  const resources = (type) => resourcesIn(template()).filter((it) => it.type === type);
  const appSettings = () => resources("Microsoft.Web/sites")[0].properties.siteConfig.appSettings;

  test("the Bicep compiles with no warning", () => {
    expect(compiled).toMatchObject({ code: 0, stderr: "" });
  });

  test("it sets exactly the settings that the code reads", () => {
    const names = appSettings().map(({ name }) => name);
    expect(names.filter((name) => !READ_BY_THE_HOST.test(name)).sort()).toEqual(
      settingsReadOn("azure"),
    );
  });

  test("the two parameter files give all that it needs, and nothing else", async () => {
    const files = [
      await readJson(keys.paths.azureParameters),
      await readJson(cwd, "infra/azure/parameters.json"),
    ];
    const given = files.flatMap(({ parameters }) => Object.keys(parameters));
    const { parameters } = template();
    expect(Object.keys(parameters)).toEqual(expect.arrayContaining(given));
    expect(
      Object.keys(parameters).filter(
        (it) => !given.includes(it) && !("defaultValue" in parameters[it]),
      ),
    ).toEqual([]);
  });

  test("the key is only in Key Vault, and the store takes only an identity", () => {
    expect(template().parameters.keys.type).toBe("securestring");
    const holders = resourcesIn(template()).filter((it) =>
      JSON.stringify(it).includes("parameters('keys')"),
    );
    expect(holders.map(({ type }) => type)).toEqual(["Microsoft.KeyVault/vaults/secrets"]);
    expect(appSettings().find(({ name }) => name === "BOOTSEAL_KEYS").value).toContain(
      "@Microsoft.KeyVault(",
    );
    expect(resources("Microsoft.Storage/storageAccounts")).toMatchObject([
      { properties: { allowBlobPublicAccess: false, allowSharedKeyAccess: false } },
    ]);
  });

  test("the records outlast a zone and a deletion", () => {
    const { redundancy, keepDeletedDays } = template().parameters;
    expect([redundancy.defaultValue, keepDeletedDays.defaultValue]).toEqual(["Standard_ZRS", 7]);
    const [account] = resources("Microsoft.Storage/storageAccounts");
    expect(account.sku.name).toBe("[parameters('redundancy')]");
    const kept = { enabled: true, days: "[parameters('keepDeletedDays')]" };
    expect(resources("Microsoft.Storage/storageAccounts/blobServices")).toMatchObject([
      { properties: { deleteRetentionPolicy: kept, containerDeleteRetentionPolicy: kept } },
    ]);
  });

  test("the vault uses no retired API version, and its name does not outlive the group", () => {
    const inVault = resourcesIn(template()).filter(({ type }) =>
      type.startsWith("Microsoft.KeyVault/"),
    );
    expect(inVault.map(({ apiVersion }) => apiVersion >= "2026-02-01")).toEqual([true, true]);
    expect(inVault[0].name).toContain("uniqueString(parameters('principalId'))");
  });

  const app = await unpackAzureZip(cwd === ROOT ? CLI : vendoredCli(cwd));

  // The Functions host gives a category the level of the longest prefix that host.json names.
  test("the host would keep the broker's lines, and none that holds a URL", async () => {
    const { logLevel, applicationInsights } = (await readJson(app, "host.json")).logging;
    const levelOf = (category) => {
      const prefixes = Object.keys(logLevel).filter((prefix) => category.startsWith(prefix));
      return logLevel[prefixes.sort().at(-1) ?? "default"];
    };
    expect(["Trace", "Debug", "Information"]).toContain(levelOf("Host.Function.Console"));
    const withUrls = [
      "Host.Results",
      "Microsoft.AspNetCore.Hosting.Diagnostics",
      "Microsoft.Azure.WebJobs.Script.WebHost.Middleware.SystemTraceMiddleware",
    ];
    expect(withUrls.filter((category) => levelOf(category) !== "None")).toEqual([]);
    const collected = applicationInsights.httpAutoCollectionOptions;
    expect(collected.enableHttpTriggerExtendedInfoCollection).toBe(false);
    expect(resources("Microsoft.Insights/diagnosticSettings")).toEqual([]);
  });

  test("the zip serves, and prints one line for each request, with no URL or token", async () => {
    await using host = await startAzure(
      { ...keys.secrets, BOOTSEAL_SEED_NETWORKS: "127.0.0.1" },
      app,
    );
    const broker = createClient(host.url, keys);
    await broker.publish(marked("deployed"));
    const { token } = await broker.register("web");
    expect(await broker.text(`/seed/${token}/vendor-data`)).toContain("deployed");
    expect(await broker.text("/vendor-data?os=a")).toContain("deployed");

    await vi.waitUntil(() => /"route":"\/vendor-data".*\n/.test(host.output()), {
      timeout: 30_000,
    });
    // The first line is the stand-in host's own.
    const [, ...lines] = host.output().trim().split("\n");
    for (const secret of [token.split(".")[1], keys.tokens.admin, "?os="])
      expect(lines.join()).not.toContain(secret);
    expect(lines.map((line) => JSON.parse(line).route)).toEqual([
      "/v1/revisions",
      "/v1/channels/{channel}",
      "/v1/instances/{id}",
      "/seed/{token}/vendor-data",
      "/vendor-data",
    ]);
  });
});
