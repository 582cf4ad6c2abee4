import { existsSync } from "node:fs";
import { readdir, readFile, stat } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, beforeEach, describe, expect, onTestFinished, test } from "vitest";
import { readSecrets } from "../../infra/keys/key-folder.ts";
import { createIssuer, IMAGE, SHAPES } from "../support/attestation.ts";
import { startBroker } from "../support/broker.ts";
import { cloudConfig, folderOf, marked } from "../support/catalog.ts";
import { writeFiles } from "../support/files.ts";
import {
  createCertificate,
  down,
  honest,
  reencrypting,
  silent,
  startProxy,
  tampering,
  withRogueScript,
} from "../support/guest-proxy.ts";
import { makeKeys } from "../support/keys.ts";
import { AGENT, bootseal, run } from "../support/process.ts";

const USER_DATA = Buffer.of(0x1f, 0x8b, 0, 0xff, 0x0d, 0x0a);
const issuer = await createIssuer("trustee");
const settings = {
  BOOTSEAL_ATTESTATION: JSON.stringify([{ ...issuer.entry, name: "trustee", jwks: issuer.jwks }]),
};
const broker = await startBroker({ settings });
const proxy = await startProxy(broker);
afterAll(() => Promise.all([proxy.stop(), broker.stop()]));
const revision = await broker.publish({
  ...marked("base"),
  "20-eu/layer.yaml": "match: { os: debian, release: 12, labels: { region: eu } }",
  "20-eu/zone.yaml": cloudConfig("timezone: Europe/Paris"),
});
const web = await broker.register("web", {
  delivery: "token",
  networkConfig: "version: 2\n",
  userData: USER_DATA.toString("base64"),
});
const bare = await broker.register("bare", { delivery: "token" });
beforeEach(() => {
  Object.assign(proxy, { broker, behave: honest, requests: [] });
});

async function createGuest(keys = broker.keys) {
  const folder = await folderOf({
    "os-release": 'ID=debian\nVERSION_ID="12"\n',
    "web.token": `${web.token}\n`,
    "bare.token": `\ufeff${bare.token}\r\n`,
  });
  const out = join(folder, "out");
  const fixed = ["--trust", keys.paths.trust, "--out", "out", "--os-release", "os-release"];
  return {
    folder,
    out,
    read: (name) => readFile(join(out, name), "utf8"),
    fetch: (args = [], url = proxy.url) =>
      run([...AGENT, "fetch", "--url", url, ...fixed, ...args], {
        cwd: folder,
        env: { XDG_STATE_HOME: folder },
      }),
  };
}

const AS_WEB = ["--token-file", "web.token"];

async function expectFailure(guest, args, code, reason, url?) {
  const result = await guest.fetch(args, url);
  expect(result).toMatchObject({ code, stdout: "", stderr: expect.stringMatching(/^bootseal-guest: .*\n$/) });
  expect(result.stderr).toMatch(reason);
  expect(result.stderr).not.toContain(web.token);
  expect(existsSync(guest.out)).toBe(false);
}

describe("a good reply", () => {
  test("for an image is the broker's vendor-data, asked for with a fresh nonce", async () => {
    const guest = await createGuest();
    const { code, stdout } = await guest.fetch(["--label", "region=eu", "--json"], `${proxy.url}/`);
    expect([code, JSON.parse(stdout)]).toMatchObject([0, { revision, layers: ["10-mark", "20-eu"] }]);
    expect(await readdir(guest.out)).toEqual(["vendor-data"]);
    expect(await guest.read("vendor-data")).toBe(
      await broker.text("/vendor-data?os=debian&release=12&label.region=eu"),
    );

    await guest.fetch(["--label", "region=eu"]);
    const [first, second] = proxy.requests;
    expect(first.path).not.toBe(second.path);
    expect(first.headers["user-agent"]).toMatch(/^bootseal-guest\/\d/);
  });

  test("for an instance is its whole seed, byte for byte, and for its owner alone", async () => {
    const guest = await createGuest();
    expect((await guest.fetch(AS_WEB)).code).toBe(0);
    const names = await readdir(guest.out);
    expect(names).toEqual(["meta-data", "network-config", "user-data", "vendor-data"]);
    expect(await readFile(join(guest.out, "user-data"))).toEqual(USER_DATA);
    for (const name of ["", ...names]) expect((await stat(join(guest.out, name))).mode & 0o077).toBe(0);
    expect(broker.output()).not.toContain(web.token);
  });

  test("for an attested instance waits until it is registered", async () => {
    const id = SHAPES.trustee.newId();
    const attestation = { issuer: "trustee", measurement: SHAPES.trustee.pin(IMAGE) };
    await using service = await startProxy(broker);
    service.behave = async ({ path }) => {
      if (service.requests.length === 2)
        await broker.register(id, { delivery: "attested", attestation, userData: btoa("mine") });
      return issuer.sign(id, path.slice(1));
    };
    const guest = await createGuest();
    const content = `#!${process.execPath}\nfetch("${service.url}/" + process.argv[2]).then((it) => it.text()).then(console.log)`;
    await writeFiles(guest.folder, { attest: { content, mode: 0o755 } });
    expect((await guest.fetch(["--attestation-command", "./attest"])).code).toBe(0);
    expect(await guest.read("user-data")).toBe("mine");
    expect(service.requests).toHaveLength(2);
  });

  test("comes over HTTPS only from a certificate that is trusted", async () => {
    const certificate = await createCertificate("127.0.0.1");
    await using secure = await startProxy(broker, certificate);
    const guest = await createGuest();
    await expectFailure(guest, [...AS_WEB, "--deadline", "2"], 3, "self-signed", secure.url);
    expect(secure.requests).toEqual([]);
    expect((await guest.fetch([...AS_WEB, "--ca", certificate.ca], secure.url)).code).toBe(0);
  });

  test("is waited for through a dropped connection, a 503 and a cut body", async () => {
    const troubles = [
      down,
      ({ response }) => void response.writeHead(503).end(),
      async (it) => (await honest(it)).slice(0, 20),
    ];
    proxy.behave = (request) => (troubles.shift() ?? honest)(request);
    expect((await (await createGuest()).fetch()).code).toBe(0);
    expect(proxy.requests).toHaveLength(4);
  });
});

describe("the folder", () => {
  test("keeps the user's files, and no part of an earlier fetch", async () => {
    const guest = await createGuest();
    await writeFiles(guest.out, { notes: "mine", "user-data": "mine" });
    await guest.fetch();
    expect(await guest.read("user-data")).toBe("mine");

    await guest.fetch(AS_WEB);
    await guest.fetch(["--token-file", "bare.token"]);
    expect(await readdir(guest.out)).toEqual(["meta-data", "notes", "user-data", "vendor-data"]);
    expect(await guest.read("user-data")).toBe("");
    await guest.fetch();
    expect(await readdir(guest.out)).toEqual(["notes", "vendor-data"]);
  });

  test("holds the state too, for a user who has nowhere else", async () => {
    const guest = await createGuest();
    await writeFiles(guest.folder, { bootseal: "in the way" });
    expect((await guest.fetch()).code).toBe(0);
    expect(await readdir(join(guest.out, ".bootseal/keysets"))).toHaveLength(1);
  });

  test("is left as it was when one file cannot be written", async () => {
    const guest = await createGuest();
    await writeFiles(guest.out, { "vendor-data": "old", "meta-data/inside": "" });
    expect(await guest.fetch(AS_WEB)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("meta-data is a folder"),
    });
    expect(await readdir(guest.out)).toEqual(["meta-data", "vendor-data"]);
    expect(await guest.read("vendor-data")).toBe("old");
  });
});

function replaying() {
  let recorded;
  return async (request) => (recorded ??= await honest(request));
}

const endless =
  (size, pauseMs) =>
  ({ response }) => {
    const timer = setInterval(() => response.write(Buffer.alloc(size, "A")), pauseMs);
    response.on("close", () => clearInterval(timer));
  };

describe.each([
  ["an image", []],
  ["an instance", AS_WEB],
])("for %s, nothing is written from", (_, args) => {
  test.each([
    ["a tampered reply", withRogueScript, "bad-signature"],
    [
      "a reply with a part stripped",
      tampering(({ ignition: _, ...rest }) => ({ ...rest, ignition: [] })),
      "bad-signature",
    ],
    ["a truncated body", async (it) => (await honest(it)).slice(0, -9), /bad-signature|malformed-reply/],
    [
      "a body cut off",
      ({ response }) => void response.write("eyJ", () => response.destroy()),
      "did not come whole",
    ],
    ["an endless body", endless(4 << 20, 5), "passes the limit of 96 MiB"],
    ["an empty body", () => "", "malformed-reply"],
    [
      "a redirect",
      ({ response, path }) => void response.writeHead(307, { location: broker.url + path }).end(),
      "answered 307",
    ],
  ])("%s", async (_, behave, reason) => {
    proxy.behave = behave;
    await expectFailure(await createGuest(), args, 1, reason);
  });

  test("a replayed reply", async () => {
    proxy.behave = replaying();
    expect((await (await createGuest()).fetch(args)).code).toBe(0);
    await expectFailure(await createGuest(), args, 1, /wrong-nonce|not encrypted to this request's key/);
  });

  test("a broker with another root", async () => {
    await expectFailure(await createGuest(await makeKeys()), args, 1, "foreign-root");
  });
});

describe("nothing is written from", () => {
  const asBare = ({ forward, path, body }) => forward(path, body.replace(web.token, bare.token));
  const asUbuntu = ({ forward, path }) => forward(path.replace("debian", "ubuntu"));
  const claimsUsage = ({ response }) => void response.writeHead(400).end('{"code":"usage","detail":"a\\nb"}');

  test.each([
    ["another image's reply", [], asUbuntu, 1, "wrong-selector"],
    ["another instance's reply", AS_WEB, asBare, 1, "wrong-credential"],
    ["a reply that was read on the way", AS_WEB, reencrypting((jws) => jws), 1, "wrong-recipient"],
    [
      "a reply that declares a huge size",
      [],
      ({ response }) => response.writeHead(200, { "content-length": 2 ** 40 }).flushHeaders(),
      1,
      "passes the limit",
    ],
    ["an endless trickle", [], endless(1, 100), 1, "slower than"],
    ["an error, which cannot choose the exit code", [], claimsUsage, 1, "answered 400"],
    ["a broker that is down", ["--deadline", "1"], down, 3, "cannot reach"],
    ["a broker that is silent", ["--deadline", "1"], silent, 3, "out of time"],
    ["an unknown channel", ["--channel", "typo"], honest, 1, 'unknown channel "typo"'],
    [
      "a file that holds no token",
      ["--token-file", "os-release"],
      honest,
      1,
      "must hold the instance's token",
    ],
  ])("%s", async (_, args, behave, code, reason) => {
    proxy.behave = behave;
    await expectFailure(await createGuest(), args, code, reason);
  });
});

test.each([
  [["--colour"], "--colour"],
  [["--channel", "a", "--channel", "b"], "--channel is repeated"],
  [["--label", "region"], "NAME=VALUE"],
  [["--deadline", "soon"], "--deadline"],
  [["--token-smbios", "product_serial"], "one of oem"],
  [[...AS_WEB, "--label", "a=b"], "record alone chooses"],
  [[...AS_WEB, "--attestation-command", "./attest"], "exactly one of"],
])("%j is a wrong call, and sends nothing", async (args, reason) => {
  await expectFailure(await createGuest(), args, 2, reason);
  expect(proxy.requests).toEqual([]);
});

test("a key is rotated and revoked with no change to the guest and no failed fetch", async () => {
  const keys = await makeKeys();
  const guest = await createGuest(keys);
  async function deploy(change?) {
    if (change) expect((await bootseal(["keys", change, "--dir", keys.folder])).code).toBe(0);
    const replica = await startBroker({ keys: { ...keys, secrets: await readSecrets(keys.paths) } });
    onTestFinished(() => replica.stop());
    await replica.publish(marked("base"));
    return replica;
  }
  // While a change rolls out, a replica that is behind answers first.
  async function fetchFrom(...replicas) {
    proxy.behave = (request) => {
      proxy.broker = replicas.shift() ?? proxy.broker;
      return honest(request);
    };
    const { code, stdout } = await guest.fetch(["--json"]);
    expect([code, replicas]).toEqual([0, []]);
    return JSON.parse(stdout);
  }

  const original = await deploy();
  const before = await fetchFrom(original);
  const rotated = await deploy("rotate");
  const { kid } = await fetchFrom(rotated);
  expect(kid).not.toBe(before.kid);
  await fetchFrom(original, rotated);
  const revoked = await deploy("revoke");
  await fetchFrom(revoked);
  expect(await fetchFrom(rotated, revoked)).toMatchObject({ kid, keysetVersion: before.keysetVersion + 2 });

  const stolen = await guest.fetch(["--deadline", "2"], original.url);
  expect(stolen).toMatchObject({ code: 1, stderr: expect.stringContaining("keyset-outdated") });
});

test("the agent's bundle is under 200 KB", async () => {
  expect((await stat(AGENT[1])).size).toBeLessThan(200_000);
});
