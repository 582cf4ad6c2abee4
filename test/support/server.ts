import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import { connect, createServer } from "node:net";
import { text } from "node:stream/consumers";

/** Serves HTTP on a free port of loopback, or on a Unix socket. With a certificate it is HTTPS. */
export async function serve(listener?, { certificate = undefined, socket = undefined } = {}) {
  const server = certificate
    ? https.createServer(certificate, listener)
    : http.createServer(listener);
  await once(server.listen(socket ?? { host: "127.0.0.1", port: 0 }), "listening");
  const { port } = server.address();
  const url = `${certificate ? "https" : "http"}://127.0.0.1:${port}`;
  const stop = () => new Promise((resolve) => server.close(resolve).closeAllConnections());
  return { server, port, url, stop, [Symbol.asyncDispose]: stop };
}

/** Records each request. `answer(request, body)` returns a body, or `{ status, body, headers }`. */
export async function startStandIn(answer, options?) {
  const requests = [];
  const server = await serve(async (request, response) => {
    const body = await text(request);
    requests.push({ url: request.url, headers: request.headers, body });
    const reply = await answer(request, body);
    response.writeHead(reply.status ?? 200, reply.headers).end(reply.status ? reply.body : reply);
  }, options);
  return { ...server, requests };
}

/**
 * Returns a port of loopback that refuses connections until a server asks for it by number. An idle
 * connection stays on it, so that the system does not give it to another test meanwhile.
 */
export async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  const client = connect(port, "127.0.0.1").unref();
  const [[accepted]] = await Promise.all([once(server, "connection"), once(client, "connect")]);
  accepted.unref();
  server.close();
  return port;
}
