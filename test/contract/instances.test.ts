import { createHash } from "node:crypto";
import { beforeAll, expect, test } from "vitest";
import { marked } from "../support/catalog.ts";
import { ed25519Key, PASSWORD_HASH } from "../support/ssh-keys.ts";
import { onEveryHost } from "./on-every-host.ts";

const RECORD = { delivery: "seed-url", selector: { os: "debian" } };

onEveryHost({}, (broker) => {
  const put = (id, fields, headers = {}) =>
    broker.api("PUT", `/v1/instances/${id}`, { ...RECORD, ...fields }, { headers });
  const get = (id) => broker.api("GET", `/v1/instances/${id}`);
  const seedStatus = async (seedUrl) => (await broker.request(`${seedUrl}meta-data`)).status;

  beforeAll(() => broker.publish(marked("first")));

  test("the token is shown once, survives an update, and ends when it is replaced", async () => {
    const created = await put("web-1.eu", {});
    expect(created.status).toBe(201);
    expect(created.body.token).toMatch(/^web-1\.eu\.[\w-]{43}$/);
    expect(created.body.seedUrl).toBe(`${broker.url}/seed/${created.body.token}/`);
    expect(created.headers.get("cache-control")).toContain("no-store");

    const updated = await put("web-1.eu", { hostname: "renamed" });
    expect(updated.status).toBe(200);
    expect(updated.text + (await get("web-1.eu")).text).not.toMatch(/token|seedUrl/i);
    expect(await broker.text(`${created.body.seedUrl}meta-data`)).toContain("renamed");

    const replaced = await broker.api("POST", "/v1/instances/web-1.eu/token");
    expect([
      await seedStatus(created.body.seedUrl),
      await seedStatus(replaced.body.seedUrl),
    ]).toEqual([404, 200]);
    expect((await broker.api("DELETE", "/v1/instances/web-1.eu")).status).toBe(204);
    expect(await seedStatus(replaced.body.seedUrl)).toBe(404);
    expect((await broker.api("DELETE", "/v1/instances/web-1.eu")).status).toBe(404);
  });

  test("replacing a record ends its token in the same write", async () => {
    const { seedUrl } = (await put("handed-on", {})).body;
    const { status, body } = await broker.api("POST", "/v1/instances/handed-on/replace", RECORD);
    expect([status, await seedStatus(seedUrl), await seedStatus(body.seedUrl)]).toEqual([
      200, 404, 200,
    ]);
  });

  test("a new tenant gets the channel's revision, and not the rolled-back one that the last tenant had", async () => {
    const selector = { os: "debian", channel: "tenants" };
    const good = await broker.publish(marked("good"), "tenants");
    const bad = await broker.publish(marked("bad"), "tenants");
    await put("reused", { selector });
    await broker.api("POST", "/v1/channels/tenants/rollback");
    expect((await put("reused", { selector })).body.revision).toBe(bad);
    const next = await broker.api("POST", "/v1/instances/reused/replace", { ...RECORD, selector });
    expect(next.body.revision).toBe(good);
  });

  test("an update may not name an unknown channel", async () => {
    await put("updated", {});
    const typo = await put("updated", { selector: { os: "debian", channel: "canry" } });
    expect([typo.status, typo.body.errors[0].field]).toEqual([400, "selector.channel"]);
  });

  test("an instance's files count as private and may hold a secret, even beside a layer.yaml", async () => {
    const platform = { "layer.yaml": "", "a.yaml": "#cloud-config\npassword: hunter2" };
    expect((await put("own-files", { platform })).status).toBe(201);
  });

  test("a record that the guest cannot use is saved as it is, with warnings whose codes the OpenAPI lists", async () => {
    const userData = Buffer.from("\ufeff#ps1\r\n", "utf16le");
    const { status, body } = await put("warned", {
      selector: { os: "Windows" },
      userData: userData.toString("base64"),
    });
    const codes = ["vendor-data-unread", "seed-url-unread", "user-data-encoding"];
    expect([status, body.warnings]).toEqual([
      201,
      codes.map((code) => ({ code, message: expect.any(String) })),
    ]);
    expect(userData.equals(await (await broker.request(`${body.seedUrl}user-data`)).bytes())).toBe(
      true,
    );
    expect((await get("warned")).body.warnings).toEqual(body.warnings);
    expect((await put("warned", {})).body.warnings).toEqual([]);

    const { components } = JSON.parse(await broker.text("/openapi.json"));
    expect(components.schemas.Warning.properties.code.enum).toEqual(expect.arrayContaining(codes));
  });

  test("changing the delivery is a 409", async () => {
    await put("fixed", {});
    expect((await put("fixed", { delivery: "token" })).status).toBe(409);
    expect((await get("fixed")).body.delivery).toBe("seed-url");
  });

  test("secret content shows as a size and a digest, unless the secrets scope asks for it", async () => {
    const fields = {
      userData: btoa("tenant"),
      networkConfig: "version: 2\ntunnels: { wg0: { mode: wireguard, key: hunter2 } }\n",
      platform: { "a.sh": "#!/bin/sh\nactivate\n" },
      admin: { name: "ops", passwordHash: PASSWORD_HASH },
    };
    const replies = [await put("secretive", fields), await get("secretive")];
    for (const { text, body } of replies) {
      expect(body.userData).toEqual({
        size: 6,
        sha256: createHash("sha256").update("tenant").digest("hex"),
      });
      for (const secret of [btoa("tenant"), "activate", "hunter2", PASSWORD_HASH])
        expect(text).not.toContain(secret);
    }
    const reveal = (token) =>
      broker.api("GET", "/v1/instances/secretive?secrets=true", undefined, { token });
    expect((await reveal(broker.keys.tokens.instances)).status).toBe(403);
    expect((await reveal(broker.keys.tokens.secrets)).body).toMatchObject({
      userData: { content: fields.userData },
      networkConfig: { content: fields.networkConfig },
      platform: { "a.sh": { content: fields.platform["a.sh"] } },
      admin: fields.admin,
    });
  });

  test("a bad record names each field at fault, repeats no secret, and changes nothing", async () => {
    const { headers } = await put("steady", { hostname: "before" });
    const { status, body, text } = await put("steady", {
      selector: { os: "debian", release: 22.1 },
      hostname: "a b",
      metaData: { dsmode: "local" },
      sshKeys: [
        ed25519Key(),
        "-----BEGIN OPENSSH PRIVATE KEY-----\nc2VjcmV0",
        `${ed25519Key()}\n${ed25519Key()}`,
      ],
      admin: { name: "a\nb", passwordHash: "hunter2" },
      networkConfig: "ethernets: {}",
      platform: { "notes.txt": "hello" },
      userData: "not base64",
      userdata: "",
    });
    expect([status, body.code]).toEqual([400, "invalid-record"]);
    expect(body.errors.map(({ field }) => field).sort()).toEqual([
      "admin.name",
      "admin.passwordHash",
      "hostname",
      "metaData.dsmode",
      "networkConfig",
      "platform.notes.txt",
      "selector.release",
      "sshKeys[1]",
      "sshKeys[2]",
      "userData",
      "userdata",
    ]);
    expect(text).not.toMatch(/c2VjcmV0|hunter2|not base64/);
    expect((await get("steady")).headers.get("etag")).toBe(headers.get("etag"));
  });

  test.each(["a%2Fb", "%2e%2e%2fchannels%2fstable", "__proto__", "a%00", "a".repeat(129)])(
    "the id %s is refused",
    async (id) => {
      expect((await put(id, {})).status).toBe(400);
    },
  );

  test("If-Match and If-None-Match guard writes and deletes", async () => {
    const stale = {
      "if-match": (await put("guarded", {}, { "if-none-match": "*" })).headers.get("etag"),
    };
    expect((await put("guarded", {}, { "if-none-match": "*" })).status).toBe(412);
    const current = {
      "if-match": (await put("guarded", { hostname: "b" }, stale)).headers.get("etag"),
    };
    const remove = (headers) =>
      broker.api("DELETE", "/v1/instances/guarded", undefined, { headers });
    expect([(await put("guarded", {}, stale)).status, (await remove(stale)).status]).toEqual([
      412, 412,
    ]);
    expect((await remove(current)).status).toBe(204);
    expect([(await get("guarded")).status, (await put("guarded", {}, current)).status]).toEqual([
      404, 412,
    ]);
    expect((await broker.api("GET", "/v1/instances")).body.instances).not.toContain("guarded");
    expect((await put("guarded", {})).status).toBe(201);
  });

  test("of racing creations one gets the token, and it works", async () => {
    const replies = await Promise.all([1, 2, 3].map((n) => put("raced", { hostname: `h${n}` })));
    expect(replies.map(({ status }) => status).sort()).toEqual([200, 200, 201]);
    expect(await seedStatus(replies.find(({ status }) => status === 201).body.seedUrl)).toBe(200);
  });

  test("the list pages through every id once, in order", async () => {
    await Promise.all([1, 2, 3, 4, 5].map((n) => put(`page-${n}`, {})));
    const pages = [];
    for (let query = ""; query !== undefined; ) {
      const { body } = await broker.api("GET", `/v1/instances?limit=2${query}`);
      pages.push(body.instances);
      query = body.cursor && `&cursor=${encodeURIComponent(body.cursor)}`;
    }
    expect(Math.max(...pages.map((page) => page.length))).toBe(2);
    expect(pages.flat().filter((id) => id.startsWith("page-"))).toEqual([
      "page-1",
      "page-2",
      "page-3",
      "page-4",
      "page-5",
    ]);
  });

  test("a publish changes nothing for an instance that exists, until an update names the revision", async () => {
    const { seedUrl } = (await put("pinned", {})).body;
    const documents = () =>
      Promise.all(["vendor-data", "ignition"].map((part) => broker.text(seedUrl + part)));
    const before = await documents();
    const revision = await broker.publish(marked("second"));
    expect(await documents()).toEqual(before);
    await put("pinned", {});
    expect(await documents()).toEqual(before);
    expect((await put("newcomer", {})).body.revision).toBe(revision);
    await put("pinned", { revision });
    expect((await documents())[0]).toContain("second");
    expect((await put("pinned", { revision: "0".repeat(64) })).body.errors[0].field).toBe(
      "revision",
    );
  });
});
