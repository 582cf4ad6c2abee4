import { app, type HttpRequest, type HttpResponseInit } from "@azure/functions";
import { withoutPort } from "../../../shared/access/networks.ts";
import { BootsealError } from "../../../shared/errors.ts";
import { readSetting } from "../../broker/settings.ts";
import { createBroker } from "../../create-broker.ts";
import { apiInThread } from "../node/api-thread.ts";
import { createBlobStore } from "./blob-store.ts";
import { openContainer } from "./container.ts";

const broker = createBroker({
  environment: process.env,
  openStore: () =>
    readSetting(process.env, "BOOTSEAL_CONTAINER_URL", (url) =>
      createBlobStore(openContainer(url, process.env.AZURE_CLIENT_ID)),
    ),
  answerApi: apiInThread(process.env),
  log: (line) => console.log(JSON.stringify(line)),
});

app.http("bootseal", {
  route: "{*path}",
  methods: ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"],
  authLevel: "anonymous",
  handler,
});

async function handler(incoming: HttpRequest): Promise<HttpResponseInit> {
  const { url, method, headers } = incoming;
  const body = method === "GET" || method === "HEAD" ? null : bodyOf(incoming);
  const request = new Request(url, { method, headers: [...headers], body, duplex: "half" });
  // Azure's front end appends the address that it saw to X-Forwarded-For, and the caller can forge
  // every entry before that one. The Client-IP header is no use: on Linux it can hold one of
  // Azure's own private addresses.
  const response = await broker.fetch(request, () =>
    withoutPort(headers.get("x-forwarded-for")?.split(",").at(-1) ?? ""),
  );
  return { status: response.status, headers: [...response.headers], body: response.body };
}

/**
 * The Functions host drops a body that has no Content-Length, so reading such a body is made to
 * fail. If it were read as empty, a rollback would ignore the revision that its caller named.
 */
function bodyOf({ body, headers }: HttpRequest): ReadableStream | null {
  if (body || headers.has("content-length") || !headers.has("transfer-encoding"))
    return body as ReadableStream | null;
  const dropped = new BootsealError("invalid-request", "on Azure, a body needs a Content-Length");
  return new ReadableStream({ start: (stream) => stream.error(dropped) });
}
