import { existsSync } from "node:fs";
import { cp, readdir, readFile, rename, rm, stat } from "node:fs/promises";
import { join } from "node:path";
import { parseEnv } from "node:util";
import { expect, test } from "vitest";
import { createBroker } from "../../functions/create-broker.ts";
import { openSqliteStore } from "../../functions/hosts/node/sqlite-store.ts";
import { verifyImageData } from "../../shared/signing/verify.ts";
import { marked } from "../support/catalog.ts";
import { createClient } from "../support/client.ts";
import { bootseal, ROOT, run, start } from "../support/process.ts";
import { refused } from "../support/refusal.ts";
import { scratchFolder } from "../support/scratch.ts";

async function newKeys(...options) {
  const cwd = await scratchFolder("keys");
  const read = (path) => readFile(join(cwd, "keys", path), "utf8");
  const keys = (...args) => bootseal(["keys", ...args], { cwd });
  expect((await keys("init", "--issuer", "https://boot.example.com", ...options)).code).toBe(0);
  const tokens = { admin: (await read("admin-token")).trim() };

  /** A broker with the settings as they are now. */
  async function deploy() {
    const environment = parseEnv(await read("broker/node.env"));
    const broker = createBroker({
      environment,
      openStore: () => openSqliteStore(":memory:"),
      log() {},
    });
    const client = createClient("http://broker", { tokens }, broker.fetch);
    await client.publish(marked("a"));
    return client;
  }
  return { cwd, read, keys, deploy, buildImage: async () => JSON.parse(await read("trust.json")) };
}

/** What an image makes of a broker's reply: the keyset's version, or why it refuses. */
async function boot(trust, broker, floors = {}) {
  return verifyImageData(await broker.text("/image-data?os=a"), {
    trust,
    floors,
    selector: { os: "a" },
  }).then(
    ({ voucher }) => voucher.keysetVersion,
    ({ code }) => code,
  );
}

test("every host gets the same settings, for their owner alone, and never a root key", async () => {
  const { cwd, read, keys } = await newKeys();
  await keys("rotate");
  await keys("token", "ci", "--scopes", "read,publish");
  const secrets = JSON.parse(await read("broker/secrets.json"));
  expect(secrets.BOOTSEAL_API_TOKENS).toContain("ci:read+publish:");
  const settings = await read("broker/node.env");
  expect(parseEnv(settings)).toEqual(secrets);
  expect(parseEnv(`\ufeff${settings.replaceAll("\n", "\r\n")}`)).toEqual(secrets);
  expect(JSON.parse(await read("broker/azure.parameters.json")).parameters).toEqual({
    keys: { value: secrets.BOOTSEAL_KEYS },
    apiTokens: { value: secrets.BOOTSEAL_API_TOKENS },
  });
  for (const name of ["secrets.json", "azure.parameters.json", "node.env"])
    expect((await stat(join(cwd, "keys/broker", name))).mode & 0o777).toBe(0o600);
  for (const root of ["root-key.json", "spare-root-key.json"]) {
    const { d } = JSON.parse(await read(`offline/${root}`));
    expect(Buffer.from(secrets.BOOTSEAL_KEYS, "base64url").toString()).not.toContain(d);
  }
});

test("git sees only trust.json, and a second init changes nothing", async () => {
  const { cwd, keys, read } = await newKeys();
  await run(["git", "init"], { cwd });
  expect((await run(["git", "ls-files", "--others", "--exclude-standard"], { cwd })).stdout).toBe(
    "keys/.gitignore\nkeys/trust.json\n",
  );
  const before = await read("offline/root-key.json");
  expect((await keys("init", "--issuer", "other")).code).toBe(1);
  expect(await read("offline/root-key.json")).toBe(before);
});

test("renew and rotate need no new image, with the root key kept elsewhere", async () => {
  const { cwd, keys, deploy, buildImage } = await newKeys("--offline", "stick");
  expect(await readdir(join(cwd, "keys"))).not.toContain("offline");
  const image = await buildImage();
  expect(await keys("renew")).toMatchObject(refused("--root FILE"));
  await keys("renew", "--root", "stick/root-key.json");
  expect(await boot(image, await deploy())).toBe(2);
  const rotated = await keys("rotate", "--root", "stick/root-key.json", "--json");
  expect(JSON.parse(rotated.stdout).keys).toHaveLength(2);
  expect(await boot(image, await deploy())).toBe(3);
  expect(await buildImage()).toEqual(image);
});

test.each([
  [[["rotate", "--revoke"]], 2],
  [[["rotate"], ["revoke"]], 3],
])(
  "after %j, a stolen signing key fools only an old image that has seen nothing newer",
  async (steps, version) => {
    const { keys, deploy, buildImage } = await newKeys();
    const [oldImage, thief] = [await buildImage(), await deploy()];
    let said = "";
    for (const step of steps) said = (await keys(...step)).stderr;
    expect(said).toContain("Only then build images");
    const [newImage, broker] = [await buildImage(), await deploy()];
    expect([await boot(oldImage, broker), await boot(newImage, broker)]).toEqual([
      version,
      version,
    ]);
    expect(await boot(newImage, thief)).toBe("keyset-outdated");
    expect(await boot(oldImage, thief, { [oldImage.keys[0].kid]: version })).toBe(
      "keyset-outdated",
    );
    expect(await boot(oldImage, thief)).toBe(1);
  },
);

test("after replace-root, old images still boot, and new ones refuse the old root", async () => {
  const { cwd, read, keys, deploy, buildImage } = await newKeys();
  const oldImage = await buildImage();
  const oldRoot = await read("offline/root-key.json");
  await cp(join(cwd, "keys"), join(cwd, "stolen"), { recursive: true });

  expect((await keys("replace-root")).code).toBe(0);
  const [newImage, broker] = [await buildImage(), await deploy()];
  expect([await boot(oldImage, broker), await boot(newImage, broker)]).toEqual([2, 2]);
  // A thief's keyset raises the lowest version that a guest accepts, but only under the old root.
  expect(await boot(oldImage, broker, { [oldImage.keys[0].kid]: 1000 })).toBe(2);
  expect(await read(`offline/retired-${oldImage.keys[0].kid}.json`)).toBe(oldRoot);
  expect((await keys("renew", "--root", "stolen/offline/root-key.json")).stderr).toContain(
    "is not a root",
  );
  await keys("renew");
  expect(await boot(oldImage, await deploy())).toBe(3);

  await keys("replace-root");
  expect(await boot(newImage, await deploy())).toBe(4);
  expect(await boot(oldImage, await deploy())).toBe("foreign-root");

  await cp(join(cwd, "stolen"), join(cwd, "keys"), { recursive: true });
  expect(await boot(newImage, await deploy())).toBe("foreign-root");
});

test("replace-root works with the root lost, and refuses the root in place of the spare", async () => {
  const { cwd, keys, deploy, buildImage } = await newKeys();
  const image = await buildImage();
  const mistaken = await keys("replace-root", "--spare", "keys/offline/root-key.json");
  expect(mistaken).toMatchObject(refused("is the root in use"));
  expect(await buildImage()).toEqual(image);

  await rename(join(cwd, "keys/offline/spare-root-key.json"), join(cwd, "spare.json"));
  await rm(join(cwd, "keys/offline"), { recursive: true });
  expect((await keys("replace-root", "--spare", "spare.json", "--offline", "stick")).code).toBe(0);
  expect(await boot(image, await deploy())).toBe(2);
  expect(await readdir(join(cwd, "stick"))).toEqual([
    ".gitignore",
    "root-key.json",
    "spare-root-key.json",
  ]);
});

test("a replace-root that was cut short is finished, and not begun again", async () => {
  const { cwd, keys, deploy, buildImage } = await newKeys();
  const image = await buildImage();
  await cp(join(cwd, "keys/broker"), join(cwd, "before"), { recursive: true });
  await keys("replace-root");
  await cp(join(cwd, "before"), join(cwd, "keys/broker"), { recursive: true });
  expect((await keys("replace-root")).stderr).toContain("finish it with keys rotate --revoke");
  await keys("rotate", "--revoke");
  expect(await boot(image, await deploy())).toBe(2);
});

test("a token works with its scopes until it is removed", async () => {
  const { keys, deploy } = await newKeys();
  const token = (await keys("token", "ci", "--scopes", "read")).stdout.trim();
  const statusOf = async (method, path) =>
    (await (await deploy()).api(method, path, undefined, { token })).status;
  expect(await statusOf("GET", "/v1/channels")).toBe(200);
  expect(await statusOf("POST", "/v1/revisions")).toBe(403);
  await keys("token", "ci", "--remove");
  expect(await statusOf("GET", "/v1/channels")).toBe(401);
});

test("a token keeps its limits, which replacing it cannot drop by oversight", async () => {
  const { keys, deploy } = await newKeys();
  const make = (...limits) => keys("token", "ci", "--scopes", "publish", ...limits, "--json");
  const made = JSON.parse((await make("--channels", "Canary, beta", "--days", "2")).stdout);
  expect(made.channels).toEqual(["canary", "beta"]);
  expect((made.expires - Date.now() / 1000) / 86_400).toBeCloseTo(2, 1);
  expect((await make()).stderr).toContain("give --channels and --days again");
  const broker = await deploy();
  const body = { revision: await broker.upload(marked("b")) };
  expect((await broker.api("PUT", "/v1/channels/beta", body, made)).status).toBe(200);
  expect((await broker.api("PUT", "/v1/channels/stable", body, made)).status).toBe(403);

  for (const channels of ["", "a:expires=1", "*"])
    expect((await make("--channels", channels)).code).toBe(2);
  expect((await keys("token", "x", "--scopes", "nova", "--channels", "a")).code).toBe(2);
  await keys("token", "ci", "--remove");
  expect((await make()).code).toBe(0);
});

test("admin-token never holds a token that was replaced or removed", async () => {
  const { cwd, keys, read } = await newKeys();
  const { stdout } = await keys("token", "admin", "--scopes", "read");
  expect(await read("admin-token")).toBe(stdout);
  await keys("token", "admin", "--remove");
  expect(existsSync(join(cwd, "keys/admin-token"))).toBe(false);
});

test("commands that run at once lose no token and no version", async () => {
  const { keys, read, deploy, buildImage } = await newKeys();
  const [made] = await Promise.all([
    Promise.all([..."abcdefgh"].map((name) => keys("token", name, "--scopes", "read"))),
    keys("rotate"),
    keys("renew"),
    keys("replace-root"),
  ]);
  const broker = await deploy();
  for (const { stdout } of made) {
    const token = stdout.trim();
    expect((await broker.api("GET", "/v1/channels", undefined, { token })).status).toBe(200);
  }
  expect(await boot(await buildImage(), broker)).toBe(4);
  expect(parseEnv(await read("broker/node.env"))).toEqual(
    JSON.parse(await read("broker/secrets.json")),
  );
});

test("of several inits at once, one makes the keys", async () => {
  const cwd = await scratchFolder("keys");
  const inits = [..."abcd"].map((issuer) =>
    bootseal(["keys", "init", "--issuer", issuer], { cwd }),
  );
  expect((await Promise.all(inits)).map(({ code }) => code).sort()).toEqual([0, 1, 1, 1]);
});

test("a command that was killed blocks no later one", async () => {
  const { cwd, keys } = await newKeys();
  const hold = `import { lockFolder } from ${JSON.stringify(join(ROOT, "infra/cli/keys/lock.ts"))};
    const lock = lockFolder("keys/broker");
    console.log("held");
    setInterval(() => lock, 1000);`;
  const holder = await start([process.execPath, "--input-type=module", "-e", hold], /held/, {
    cwd,
  });
  await holder.stop("SIGKILL");
  expect((await keys("renew")).code).toBe(0);
});

test("each keyset lasts as long as the last, until --days says otherwise", async () => {
  const { keys } = await newKeys("--days", "45");
  const daysAfter = async (...args) =>
    Math.round(
      (JSON.parse((await keys(...args, "--json")).stdout).exp - Date.now() / 1000) / 86_400,
    );
  for (const command of ["renew", "rotate", "revoke", "replace-root"])
    expect(await daysAfter(command)).toBe(45);
  expect([await daysAfter("renew", "--days", "90"), await daysAfter("renew")]).toEqual([90, 90]);
});

test("an old backup of the settings brings back no revoked key", async () => {
  const { cwd, keys, deploy, buildImage } = await newKeys();
  await cp(join(cwd, "keys/broker"), join(cwd, "backup"), { recursive: true });
  await keys("renew");
  await keys("rotate", "--revoke");
  const image = await buildImage();
  await cp(join(cwd, "backup"), join(cwd, "keys/broker"), { recursive: true });
  for (const command of [["renew"], ["rotate"], ["token", "ci", "--scopes", "read"]])
    expect((await keys(...command)).stderr).toContain("lists a revoked key");
  await keys("rotate", "--revoke");
  expect(await boot(image, await deploy())).toBe(3);
});

test("the fullest keyset fits in a Worker's secret", async () => {
  const { keys, read } = await newKeys();
  while ((await keys("rotate")).code === 0);
  expect((await keys("rotate")).stderr).toContain("at most 8 keys");
  expect(JSON.parse(await read("broker/secrets.json")).BOOTSEAL_KEYS.length).toBeLessThan(5000);
});

test("revoke mistakes neither an empty key id nor one that begins with a dash for another key", async () => {
  const { keys, read } = await newKeys();
  await keys("rotate");
  const before = await read("broker/secrets.json");
  for (const kid of ["", "-Vx"])
    expect(await keys("revoke", "--", kid)).toMatchObject(refused("no key"));
  expect(await read("broker/secrets.json")).toBe(before);
});
