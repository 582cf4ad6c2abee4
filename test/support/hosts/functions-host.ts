// Stands in for the Azure Functions host, which is not available offline. It loads a deployable bundle
// and passes each request through the bundled @azure/functions model, as the real worker does.
// Host routing and host.json are not covered.
import { createServer } from "node:http";
import Module from "node:module";
import { buffer } from "node:stream/consumers";
import { pathToFileURL } from "node:url";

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
await import(pathToFileURL(process.argv[2]).href);

async function invoke(incoming) {
  const { model, metadata, callback } = registered;
  const [name, trigger] = Object.entries(metadata.bindings).find(([, { type }]) => type === "httpTrigger");
  if (!trigger.methods.includes(incoming.method)) return { statusCode: "404", headers: {} };
  // As Azure's front end does.
  const peer = `${incoming.socket.remoteAddress}:${incoming.socket.remotePort}`;
  const forwarded = [incoming.headers["x-forwarded-for"], peer].filter(Boolean).join(", ");
  const http = {
    method: incoming.method,
    url: `http://${incoming.headers.host}${incoming.url}`,
    headers: { ...incoming.headers, "x-forwarded-for": forwarded },
    body: { bytes: await buffer(incoming) },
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

const server = createServer(async (incoming, outgoing) => {
  const { statusCode, headers, body } = await invoke(incoming);
  outgoing.writeHead(Number(statusCode), headers).end(body?.bytes);
}).listen(0, "127.0.0.1", () => console.log(`Listening on http://127.0.0.1:${server.address().port}`));
