import { expect, test } from "vitest";
import { fetchInstanceData } from "../../infra/guest/exchange.ts";
import { createIssuer, IMAGE, SHAPES } from "../support/attestation.ts";
import { startBroker } from "../support/broker.ts";
import { folderOf, marked } from "../support/catalog.ts";
import { createCertificate, EARLY_ENDS } from "../support/guest-proxy.ts";
import { AGENT, run } from "../support/process.ts";
import { freePort, serve, startStandIn } from "../support/server.ts";

const TOKEN = `web.${"r".repeat(43)}`;
const REPORT = { state: "failed", failures: [{ side: "tenant", step: 'a\\x2d"é.service' }] };
const SILENT_SUCCESS = { code: 0, stdout: "", stderr: "" };

/** Runs the command in a guest whose boot kept a token for `url`. */
async function report(url, { settings = {}, files = {}, reporter = {} } = {}) {
  const kept = {
    token: TOKEN,
    uuid: "",
    settings: {
      url,
      mode: "datasource",
      tokenFile: "token",
      deadline: 1,
      rebootDeadline: 0,
      ...settings,
    },
    ...reporter,
  };
  const cwd = await folderOf({
    "report.json": JSON.stringify(REPORT),
    ...(url && { "state/reporter.json": JSON.stringify(kept) }),
    ...files,
  });
  const args = ["report", "--file", "report.json", "--state", "state"];
  const { code, stdout, stderr } = await run([...AGENT, ...args], { cwd });
  expect(stderr).not.toContain(TOKEN);
  return { code, stdout, stderr };
}

const answering = (status, body = "", options?) => startStandIn(() => ({ status, body }), options);

test("a report goes with the report token, over HTTPS that the image's own CA vouches for", async () => {
  const certificate = await createCertificate("127.0.0.1");
  await using broker = await answering(204, "", { certificate });
  const files = {
    token: `web.${"t".repeat(43)}`,
    "report.json": `\ufeff${JSON.stringify(REPORT)}\r\n`,
  };
  expect(await report(`${broker.url}/base`, { settings: { ca: certificate.ca }, files })).toEqual(
    SILENT_SUCCESS,
  );
  const [{ url, headers, body }] = broker.requests;
  expect(url).toBe("/base/instance-report");
  expect(Number(headers["content-length"])).toBe(Buffer.byteLength(body));
  expect(JSON.parse(body)).toEqual({ credential: TOKEN, report: REPORT });

  const { ca } = await createCertificate("127.0.0.1");
  expect(await report(broker.url, { settings: { ca } })).toMatchObject({ code: 3 });
  expect(broker.requests).toHaveLength(1);
});

test.each(["token", "attested"])(
  "a real broker records a report, with %s delivery",
  async (delivery) => {
    const issuer = await createIssuer("trustee");
    await using broker = await startBroker({
      settings: { BOOTSEAL_ATTESTATION: JSON.stringify([{ ...issuer.entry, jwks: issuer.jwks }]) },
    });
    await broker.publish(marked("base"));
    const id = SHAPES.trustee.newId();
    const attestation = { issuer: "trustee", measurement: SHAPES.trustee.pin(IMAGE) };
    const { token } = await broker.register(id, {
      delivery,
      ...(delivery === "attested" && { attestation }),
    });
    const { claims } = await fetchInstanceData(
      { url: broker.url, trust: broker.keys.trust, signal: AbortSignal.timeout(60_000) },
      { delivery, obtain: async (nonce) => token ?? issuer.sign(id, nonce) },
    );
    const reporter = { token: claims["report-token"] };
    expect(await report(broker.url, { reporter })).toEqual(SILENT_SUCCESS);
    expect((await broker.api("GET", `/v1/instances/${id}`)).body.status).toMatchObject(REPORT);
    expect(
      await report(broker.url, { reporter, files: { "report.json": '{"state":"ready"}' } }),
    ).toMatchObject({ code: 0, stderr: expect.stringContaining("(already-reported)") });
  },
);

test("a report token never travels over plain HTTP beyond loopback", async () => {
  // The agent does not know this address for loopback, though Linux treats it so.
  await using broker = await answering(204);
  expect(await report(`http://0.0.0.0:${broker.port}`)).toMatchObject({
    code: 0,
    stderr: expect.stringContaining("a report needs HTTPS"),
  });
  expect(broker.requests).toEqual([]);
});

test("with no token there is nothing to do", async () => {
  await using broker = await answering(204);
  expect(await report(undefined)).toEqual(SILENT_SUCCESS);
  expect(await report(broker.url, { reporter: { token: undefined } })).toEqual(SILENT_SUCCESS);
  expect(broker.requests).toEqual([]);
});

test.each([400, 404, 409, 410, 413])("a %i ends the matter, and says why", async (status) => {
  const problem = { code: "already-reported", detail: "no\u001b[2J\nmore" };
  await using broker = await answering(status, JSON.stringify(problem));
  expect(await report(broker.url)).toMatchObject({
    code: 0,
    stderr: expect.stringContaining(`answered ${status}: no [2J more (already-reported)\n`),
  });
});

test.each([200, 307, 403, 404, 408, 429, 500, 503])(
  "a %i with no problem document is worth another try",
  async (status) => {
    await using broker = await startStandIn(() => ({ status, headers: { location: "/moved" } }));
    expect(await report(broker.url)).toMatchObject({
      code: 3,
      stderr: expect.stringContaining(`answered ${status}`),
    });
    expect(broker.requests).toHaveLength(1);
  },
);

test.each(EARLY_ENDS.filter(([name]) => name !== "a 204"))(
  "%s does not count as delivered",
  async (_name, behave) => {
    await using broker = await serve((request, response) =>
      request.resume().on("end", () => behave({ response })),
    );
    expect((await report(broker.url)).code).toBeOneOf([1, 3]);
  },
);

test("a broker that is down or silent is worth another try", async () => {
  expect(await report(`http://127.0.0.1:${await freePort()}`)).toMatchObject({ code: 3 });
  await using broker = await serve(() => {});
  expect(await report(broker.url)).toMatchObject({
    code: 3,
    stderr: expect.stringContaining("silent for"),
  });
});

test("a VM that has another instance's token does not report for the disk's original", async () => {
  await using broker = await answering(204);
  expect(await report(broker.url, { files: { token: `db.${"t".repeat(43)}` } })).toMatchObject({
    code: 0,
    stderr: expect.stringContaining("a clone cannot report"),
  });
  expect(broker.requests).toEqual([]);
});

test.each([
  ["report.json", "{", "report.json is not valid JSON"],
  ["report.json", `"${"x".repeat(65_536)}"`, "passes the limit of 64 KiB"],
  ["state/reporter.json", TOKEN, "reporter.json is not valid JSON"],
])("a bad %s is an error, and nothing is sent (%#)", async (name, content, reason) => {
  await using broker = await answering(204);
  expect(await report(broker.url, { files: { [name]: content } })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(reason),
  });
  expect(broker.requests).toEqual([]);
});
