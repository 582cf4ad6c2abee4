// Stands in for the Azure Functions host, which is not available offline. It loads an unpacked zip
// and passes each request through the bundled @azure/functions model, as the real worker does.
// Of host.json, only the route prefix is covered.

import { readFileSync } from "node:fs";
import Module from "node:module";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { serve } from "../server.ts";

const registered = {};
const core = {
  setProgrammingModel: (model) => Object.assign(registered, { model }),
  registerFunction: (metadata, callback) => Object.assign(registered, { metadata, callback }),
  registerHook: () => ({ dispose() {} }),
  log() {},
};
const { require: realRequire } = Module.prototype;
Module.prototype.require = function (name) {
  return name === "@azure/functions-core" ? core : realRequire.call(this, name);
};
const readJson = (name) => JSON.parse(readFileSync(join(process.argv[2], name), "utf8"));
const { routePrefix = "api" } = readJson("host.json").extensions.http;
await import(pathToFileURL(join(process.argv[2], readJson("package.json").main)).href);

async function invoke(incoming) {
  const { model, metadata, callback } = registered;
  const [name, trigger] = Object.entries(metadata.bindings).find(
    ([, { type }]) => type === "httpTrigger",
  );
  if (!trigger.methods.includes(incoming.method) || !incoming.url.startsWith(`/${routePrefix}`))
    return { statusCode: "404", headers: {} };
  // Azure's front end adds the caller's address and port to X-Forwarded-For.
  const peer = `${incoming.socket.remoteAddress}:${incoming.socket.remotePort}`;
  const forwarded = [incoming.headers["x-forwarded-for"], peer].filter(Boolean).join(", ");
  const http = {
    method: incoming.method,
    url: `http://${incoming.headers.host}${incoming.url}`,
    headers: { ...incoming.headers, "x-forwarded-for": forwarded },
    // The host passes on only a body that has a length.
    body:
      incoming.headers["content-length"] > 0
        ? { bytes: Buffer.concat(await incoming.toArray()) }
        : null,
  };
  const request = { inputData: [{ name, data: { http } }] };
  const invocation = model.getInvocationModel({
    invocationId: crypto.randomUUID(),
    metadata,
    request,
    log() {},
  });
  const { context, inputs } = await invocation.getArguments();
  const result = await invocation.invokeFunction(context, inputs, callback);
  return (await invocation.getResponse(context, result)).returnValue.http;
}

const { url } = await serve(async (incoming, outgoing) => {
  const { statusCode, headers, body } = await invoke(incoming);
  outgoing.writeHead(Number(statusCode), headers).end(body?.bytes);
});
console.log(`Listening on ${url}`);
