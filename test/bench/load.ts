import { once } from "node:events";
import { connect } from "node:net";

const LONGEST_RUN_MS = 120_000;

/**
 * Sends `count` requests over kept-alive connections, and returns each one's latency in ms. `next`
 * gives a path, or { method, path, headers, body }. Raw sockets leave the cores to the server.
 */
export async function sendLoad(url, count, next, connections = 16) {
  const { hostname, port, host } = new URL(url);
  if (!/^(?:127(?:\.\d+){3}|localhost)$/.test(hostname))
    throw new Error(`load goes only to loopback, not ${hostname}`);
  const latencies = [];
  const deadline = AbortSignal.timeout(LONGEST_RUN_MS);
  let sent = 0;

  async function drive() {
    const socket = connect({ port, host: hostname, noDelay: true, signal: deadline });
    await once(socket, "connect");
    const replies = statusesOf(socket);
    while (sent++ < count) {
      const request = next();
      const {
        method = "GET",
        path = request,
        headers = "",
        body = "",
      } = typeof request === "string" ? {} : request;
      const length = body && `content-length: ${Buffer.byteLength(body)}\r\n`;
      const started = performance.now();
      socket.write(`${method} ${path} HTTP/1.1\r\nhost: ${host}\r\n${headers}${length}\r\n${body}`);
      const { value: status } = await replies.next();
      if (!(status < 300)) throw new Error(`${method} ${path.slice(0, 80)} answered ${status}`);
      latencies.push(performance.now() - started);
    }
    socket.destroy();
  }

  await Promise.all(Array.from({ length: Math.min(connections, count) }, drive));
  return latencies;
}

/** Yields each reply's status once all of it has come. One request is in flight at a time. */
async function* statusesOf(socket) {
  let reply;
  for await (const chunk of socket) {
    if (!reply) {
      const bodyStart = chunk.indexOf("\r\n\r\n") + 4;
      const head = chunk.latin1Slice(0, bodyStart);
      const length = /chunked/i.test(head)
        ? Infinity
        : Number(/content-length: (\d+)/i.exec(head)?.[1] ?? 0);
      reply = { status: Number(head.slice(9, 12)), left: bodyStart + length, tail: "" };
    }
    reply.left -= chunk.length;
    reply.tail = (reply.tail + chunk.latin1Slice(Math.max(0, chunk.length - 7))).slice(-7);
    if (reply.left === 0 || (reply.left === Infinity && reply.tail === "\r\n0\r\n\r\n")) {
      const { status } = reply;
      reply = undefined;
      yield status;
    }
  }
}
