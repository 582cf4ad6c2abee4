import { generateKeyPairSync } from "node:crypto";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { createRecipient, encryptTo } from "../../shared/signing/encrypt.ts";
import { selfSigned } from "./certificate.ts";
import { scratchFolder } from "./scratch.ts";
import { serve } from "./server.ts";

/** A self-signed certificate, which is thus its own CA. */
export async function createCertificate(address) {
  const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  const [ca, cert] = [
    join(await scratchFolder("tls"), "ca.pem"),
    selfSigned(privateKey, address).toString(),
  ];
  await writeFile(ca, cert);
  return { ca, cert, key: privateKey.export({ format: "pem", type: "pkcs8" }) };
}

/**
 * The network between a guest and a broker. Set `behave` to change what it does: it is given the
 * request, and returns the body of a 200, or nothing if it has dealt with `response` itself.
 */
export async function startProxy(broker, certificate?) {
  const proxy = { broker, behave: honest, requests: [] };
  const forward = async (path, body) => {
    const reply = await proxy.broker.request(path, body ? { method: "POST", body } : {});
    if (reply.status !== 200)
      throw Object.assign(new Error(await reply.text()), { status: reply.status });
    return reply.text();
  };
  const listener = async (request, response) => {
    const seen = { path: request.url, headers: request.headers, body: await text(request) };
    proxy.requests.push(seen);
    try {
      const reply = await proxy.behave({ ...seen, forward, response });
      if (typeof reply === "string") response.end(reply);
    } catch (error) {
      response.writeHead(error.status ?? 502).end(error.message);
    }
  };
  return Object.assign(proxy, await serve(listener, { certificate }));
}

export const honest = ({ forward, path, body }) => forward(path, body);
export const down = ({ response }) => void response.destroy();
export const breakingOff = ({ response }) => void response.write("eyJ", () => response.destroy());
export const silent = () => {};

/**
 * Asks for an instance's reply under its own key, so that it can read and change it, then encrypts
 * it again to the guest's key.
 */
export const reencrypting =
  (change) =>
  async ({ forward, path, body }) => {
    const request = JSON.parse(body);
    const { key, decrypt } = await createRecipient();
    const jws = await decrypt(await forward(path, JSON.stringify({ ...request, key })));
    return encryptTo(request.key, change(jws));
  };

/** Changes the claims of either kind of reply, and leaves its signature as it was. */
export function tampering(change) {
  const edit = (jws) => {
    const [header, payload, signature] = jws.split(".");
    const claims = change(JSON.parse(Buffer.from(payload, "base64url")));
    return [header, Buffer.from(JSON.stringify(claims)).toString("base64url"), signature].join(".");
  };
  return async (request) =>
    request.body ? reencrypting(edit)(request) : edit(await honest(request));
}

export const withRogueScript = tampering((claims) => ({
  ...claims,
  "vendor-data": "#!/bin/sh\ntouch /var/tmp/rogue\n",
}));

/** Sends these very bytes in place of an HTTP reply, and hangs up. */
export const raw =
  (bytes) =>
  ({ response }) =>
    void response.socket.end(bytes);

/** The bytes of an HTTP reply, with headers that ask for an upgrade if `isUpgrade`. */
export const httpReply = (status, body = "", isUpgrade = false) =>
  `HTTP/1.1 ${status} X\r\n${isUpgrade ? "Connection: upgrade\r\nUpgrade: x\r\n" : ""}` +
  `Content-Length: ${body.length}\r\n\r\n${body}`;

/**
 * Ways for an exchange to end with no reply to verify, each with the agent's exit code and part of
 * its message.
 */
export const EARLY_ENDS = [
  ["a 100 and no more", raw("HTTP/1.1 100 Continue\r\n\r\n"), 3, "cannot reach"],
  ["a 101", raw(httpReply(101, "", true)), 1, "answered 101"],
  ["a 101 that names no protocol", raw(httpReply(101)), 1, "answered 101"],
  ["a 103 and no more", raw("HTTP/1.1 103 Early Hints\r\n\r\n"), 3, "cannot reach"],
  ["a 204", raw(httpReply(204)), 1, "answered 204"],
  ["a 304", raw(httpReply(304)), 1, "answered 304"],
  ["a 503", raw(httpReply(503)), 3, "answered 503"],
  ["a 999", raw(httpReply(999)), 1, "answered 999"],
  ["another protocol", raw("SSH-2.0-OpenSSH\r\n"), 3, "cannot reach"],
  ["a hang-up before the status", raw(""), 3, "cannot reach"],
  ["a hang-up in the headers", raw("HTTP/1.1 200 OK\r\nCont"), 3, "cannot reach"],
  ["a hang-up in the body", raw(httpReply(200, "eyJhbGci").slice(0, -1)), 1, "did not come whole"],
];
