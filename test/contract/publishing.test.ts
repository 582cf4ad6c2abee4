import { expect, test } from "vitest";
import { cloudConfig, marked } from "../support/catalog.ts";
import { expectProblem, onEveryHost } from "./on-every-host.ts";

onEveryHost({}, (broker) => {
  const served = async (channel) =>
    /final_message: (\w+)/.exec(await broker.text(`/vendor-data?os=a&channel=${channel}`))[1];
  const history = async (channel) =>
    (await broker.api("GET", `/v1/channels/${channel}`)).body.history;

  test("publish, promote and rollback each take effect at once, and are recorded", async () => {
    await broker.publish(marked("one"), "main");
    await broker.publish(marked("two"), "main");
    await broker.publish(marked("three"), "canary");
    expect([await served("main"), await served("canary")]).toEqual(["two", "three"]);
    await broker.api(
      "POST",
      "/v1/channels/main/promote",
      { from: "canary" },
      { token: broker.keys.tokens.publish },
    );
    expect(await served("main")).toBe("three");

    for (const mark of ["two", "one"]) {
      await broker.api("POST", "/v1/channels/main/rollback");
      expect(await served("main")).toBe(mark);
    }
    expect((await broker.api("POST", "/v1/channels/main/rollback")).status).toBe(409);
    const moves = await history("main");
    expect(moves.map(({ action, by }) => `${action} ${by}`)).toEqual([
      "rollback admin",
      "rollback admin",
      "promote only-publish",
      "publish admin",
      "publish admin",
    ]);
    expect(Math.abs(Date.now() - Date.parse(moves[0].at))).toBeLessThan(600_000);
  });

  test("a rollback can be undone, and a later rollback still works", async () => {
    await broker.publish(marked("one"), "undone");
    await broker.publish(marked("two"), "undone");
    const revision = await broker.publish(marked("three"), "undone");
    for (const body of [{}, { revision }, {}])
      await broker.api("POST", "/v1/channels/undone/rollback", body);
    expect(await served("undone")).toBe("one");
  });

  test("a revision is its catalog's digest, however the files were saved", async () => {
    const windows = Object.entries(marked("same")).map(([path, text]) => [
      path,
      `\ufeff${text.replaceAll("\n", "\r\n")}`,
    ]);
    const first = await broker.api("POST", "/v1/revisions", { files: marked("same") });
    const second = await broker.api("POST", "/v1/revisions", {
      files: Object.fromEntries(windows.reverse()),
    });
    expect([first.status, second.status]).toEqual([201, 200]);
    expect(second.body.revision).toBe(first.body.revision);
    expect((await broker.api("GET", "/v1/revisions")).body.revisions).toContain(
      first.body.revision,
    );
  });

  test("the broker checks a catalog itself, and names every error", async () => {
    const files = {
      "a/layer.yaml": "mtach: {}",
      "a/b.yaml": cloudConfig("\nruncmds: []"),
      "../x/layer.yaml": "",
    };
    const { status, body } = await broker.api("POST", "/v1/revisions", { files });
    expect([status, body.code]).toEqual([400, "invalid-catalog"]);
    expect(body.errors.map(({ field }) => field)).toEqual([
      "../x/layer.yaml:1",
      "a/b.yaml:3",
      "a/layer.yaml:1",
    ]);
  });

  test("a channel cannot point at a revision that is not stored", async () => {
    expect(
      (await broker.api("PUT", "/v1/channels/void", { revision: "0".repeat(64) })).body.code,
    ).toBe("unknown-revision");
    await expectProblem(
      await broker.request("/vendor-data?os=a&channel=void"),
      400,
      "unknown-channel",
    );
  });

  test.each(["new", "existing"])(
    "of publishes that race for a %s channel, one wins whole and the rest are told",
    async (name) => {
      const expected = name === "new" ? null : await broker.publish(marked("before"), name);
      const marks = ["a", "b", "c", "d", "e", "f"];
      const revisions = await Promise.all(marks.map((mark) => broker.upload(marked(mark))));
      const replies = await Promise.all(
        revisions.map((revision) =>
          broker.api("PUT", `/v1/channels/${name}`, { revision, expected }),
        ),
      );
      expect(replies.map(({ status }) => status).sort()).toEqual([200, 409, 409, 409, 409, 409]);
      expect(await served(name)).toBe(marks[replies.findIndex(({ status }) => status === 200)]);
      expect(await history(name)).toHaveLength(expected ? 2 : 1);
    },
  );

  test("a private layer's content needs the secrets scope", async () => {
    const revision = await broker.upload({
      "a/layer.yaml": "private: true",
      "a/x.yaml": cloudConfig("password: hunter2"),
    });
    const read = (query, token) =>
      broker.api("GET", `/v1/revisions/${revision}${query}`, undefined, { token });
    const withheld = await read("", broker.keys.tokens.admin);
    expect(withheld.body.layers[0]).toMatchObject({
      name: "a",
      files: [],
      withheld: expect.any(String),
    });
    expect((await read("?secrets=true", broker.keys.tokens.read)).status).toBe(403);
    expect((await read("?secrets=true", broker.keys.tokens.secrets)).text).toContain("hunter2");
  });

  test("every operation in the OpenAPI refuses no token, a wrong one, and each scope that it does not list", async () => {
    const { openapi, paths, components } = JSON.parse(await broker.text("/openapi.json"));
    expect(openapi).toBe("3.1.0");
    const record = components.schemas.InstanceRecord;
    expect(record.required).toEqual(["delivery", "selector"]);
    expect(record.properties.sshKeys.items.type).toBe("string");
    for (const [template, operations] of Object.entries(paths)) {
      for (const [lowerCase, { security }] of Object.entries(operations)) {
        const [method, path] = [lowerCase.toUpperCase(), template.replace(/\{\w+\}/g, "x")];
        await expectProblem(await broker.request(path, { method }), 401, "unauthenticated");
        expect((await broker.api(method, path, undefined, { token: "wrong" })).status).toBe(401);
        for (const scope of ["read", "publish", "instances", "secrets"]) {
          if (security.some(({ token }) => token.includes(scope))) continue;
          const { body } = await broker.api(method, path, undefined, {
            token: broker.keys.tokens[scope],
          });
          expect(body.code, `${method} ${path} with ${scope}`).toBe("missing-scope");
        }
      }
    }
  });

  test("a token that may only read changes nothing", async () => {
    const token = broker.keys.tokens.read;
    expect((await broker.api("POST", "/v1/revisions", { files: {} }, { token })).status).toBe(403);
    expect((await broker.api("POST", "/v1/channels/main/rollback", {}, { token })).status).toBe(
      403,
    );
    expect((await broker.api("DELETE", "/v1/instances/a", undefined, { token })).status).toBe(403);
    expect((await broker.api("GET", "/v1/channels", undefined, { token })).status).toBe(200);
  });
});
