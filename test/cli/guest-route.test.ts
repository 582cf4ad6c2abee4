import { connect } from "node:net";
import { pipeline } from "node:stream";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { AS_WEB, HIDDEN_ESCAPE, setUpFetching } from "../support/guest-fetch.ts";
import { createCertificate, startProxy } from "../support/guest-proxy.ts";
import { serve } from "../support/server.ts";

const { broker, createGuest, expectFailure } = await setUpFetching();
const certificate = await createCertificate("127.0.0.1");
const secure = await startProxy(broker, certificate);
afterAll(() => secure.stop());

/** An HTTP proxy that tunnels to the broker, unless `answer` says that it has dealt with the client. */
async function startTunnel(answer?) {
  const { server, url, stop } = await serve();
  const sockets = [];
  onTestFinished(() => Promise.all([stop(), ...sockets.map((it) => it.destroy())]));
  // A server does not close the connections that it has handed over.
  server.on("connection", (socket) => sockets.push(socket));
  const targets = [];
  server.on("connect", (request, client) => {
    targets.push(request.url);
    client.on("error", () => {});
    if (answer?.(client, targets.length)) return;
    const upstream = connect(secure.port, "127.0.0.1");
    client.write("HTTP/1.1 200 OK\r\n\r\n");
    pipeline(client, upstream, client, () => {});
  });
  return { args: ["--proxy", url, "--deadline", "2"], targets };
}

test("with --proxy, the broker is reached through a tunnel", async () => {
  const { args, targets } = await startTunnel();
  const guest = await createGuest();
  const result = await guest.fetch(
    [...AS_WEB, "--ca", certificate.ca, ...args.slice(0, 2)],
    secure.url,
  );
  expect(result).toMatchObject({ code: 0 });
  expect(targets).toEqual([`127.0.0.1:${secure.port}`]);
});

test("through a tunnel, the broker's certificate is still checked", async () => {
  const { args } = await startTunnel();
  const { ca } = await createCertificate("127.0.0.1");
  secure.requests = [];
  await expectFailure(
    await createGuest(),
    [...AS_WEB, "--ca", ca, ...args],
    3,
    /certificate/,
    secure.url,
  );
  expect(secure.requests).toEqual([]);
});

test("the names in a certificate for another host stay text", async () => {
  const other = await createCertificate(HIDDEN_ESCAPE);
  await using stranger = await startProxy(broker, other);
  const url = stranger.url.replace("127.0.0.1", "localhost");
  await expectFailure(await createGuest(), ["--ca", other.ca, "--deadline", "2"], 3, "word", url);
});

const head = (status) => `HTTP/1.1 ${status}\r\nContent-Length: 0\r\n\r\n`;
const holding = (status) => (client) => client.write(head(status));

test.each([
  ["refuses and hangs up", (client) => client.end(head("403 Forbidden")), "403"],
  ["refuses and keeps the connection", holding("407 Proxy Authentication Required"), "407"],
  [
    "refuses in bytes that are not text",
    (client) => client.end(head(`403 ${HIDDEN_ESCAPE.toString("latin1")}`), "latin1"),
    "word",
  ],
  ["opens a tunnel to nowhere", holding("200 OK"), "out of time"],
])(
  "if a proxy %s, the agent says so and ends, and does not go around it",
  async (_, answer, reason) => {
    const { args } = await startTunnel(answer);
    await expectFailure(
      await createGuest(),
      ["--ca", certificate.ca, ...args],
      3,
      reason,
      secure.url,
    );
  },
);

test("a fetch ends in success even if a proxy still holds the connection that it first refused", async () => {
  const { args } = await startTunnel((client, count) => count === 1 && holding("503 Busy")(client));
  const guest = await createGuest();
  const result = await guest.fetch(["--ca", certificate.ca, ...args.slice(0, 2)], secure.url);
  expect(result).toMatchObject({ code: 0 });
});

test.each([
  ["http://user:secret@127.0.0.1:1", secure.url, "with no user or path"],
  ["socks5://127.0.0.1:1", secure.url, "is an http URL"],
  ["http://127.0.0.1:1", broker.url, "needs an https URL"],
])("--proxy %s is a wrong call", async (proxy, url, reason) => {
  await expectFailure(await createGuest(), ["--proxy", proxy], 2, reason, url);
});
