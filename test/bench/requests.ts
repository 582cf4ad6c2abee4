// Each entry makes one request for a broker with a fleet. A request that uses something up is paired
// with a function that makes such a thing under a spare name, outside the measured time.
import { createRecipient } from "../../shared/signing/encrypt.ts";
import { READY } from "../support/reports.ts";
import { catalogOf, freshNonce, oneOf } from "./catalogs.ts";
import { AUTHORIZATION, exportOf, reportTokenOf } from "./populate.ts";

const { key } = await createRecipient();
const CATALOG = { files: catalogOf(10) };

const call = (method, path, body?) => ({
  method,
  path,
  headers: AUTHORIZATION,
  body: JSON.stringify(body),
});
const get = (path) => () => call("GET", path);
const post = (path, body) => ({ method: "POST", path, body: JSON.stringify(body) });
const anyId = ({ tokens }) => oneOf(tokens["seed-url"]).split(".")[0];
const seed = (part) => (server) => ({
  path: `/seed/${oneOf(server.tokens["seed-url"])}/${part}`,
  headers: server.edgeHeaders,
});
const binding = ({ tokens }) => ({
  credential: oneOf(tokens.token),
  nonce: crypto.randomUUID(),
  key,
});

const instance = async ({ api, record }, id, delivery = "seed-url") =>
  (await api("POST", `/v1/instances/${id}/replace`, { ...record, delivery })).body;
const noInstance = ({ api }, id) => api("DELETE", `/v1/instances/${id}`).then(() => id);
const channel = ({ api, revision }, name) =>
  api("PUT", `/v1/channels/${name}`, { revision }).then(() => name);
const noChannel = ({ api }, name) => api("DELETE", `/v1/channels/${name}`).then(() => name);
async function deletedExport(server, id) {
  await instance(server, id);
  return { body: await exportOf(server, id), id: await noInstance(server, id) };
}
const reportToken = (server, id) =>
  instance(server, id, "token").then(() => reportTokenOf(server, id));

export const BOOT_REQUESTS = {
  ...Object.fromEntries(
    ["meta-data", "user-data", "vendor-data", "network-config", "ignition"].map((part) => [
      `seed \`${part}\``,
      seed(part),
    ]),
  ),
  "`/instance-data`": (server) => post("/instance-data", { delivery: "token", ...binding(server) }),
  "`/instance-access`": (server) => post("/instance-access", binding(server)),
  "`/image-data`, fresh nonce": () => `/image-data?os=debian&release=12&${freshNonce()}`,
  "Nova's target": () =>
    call("POST", "/openstack/vendor-data", { "image-id": crypto.randomUUID() }),
};

export const OTHER_REQUESTS = {
  "`/healthz`": () => "/healthz",
  JWKS: () => "/.well-known/jwks.json",
  "`/openapi.json`": () => "/openapi.json",
  "Read an instance": (server) => call("GET", `/v1/instances/${anyId(server)}`),
  "Read its seed": (server) => call("GET", `/v1/instances/${anyId(server)}/seed`),
  "Export an instance": (server) => call("GET", `/v1/objects/instances/${anyId(server)}`),
  "List 100 instances": get("/v1/instances"),
  "List 100 objects": get("/v1/objects/instances"),
  "List channels": get("/v1/channels"),
  "Read a channel": get("/v1/channels/stable"),
  "List revisions": get("/v1/revisions"),
  "Read a revision": ({ revision }) => call("GET", `/v1/revisions/${revision}`),
  "Upload 10 layers, again": () => call("POST", "/v1/revisions", CATALOG),
  "Promote, to no change": () => call("POST", "/v1/channels/stable/promote", { from: "stable" }),
  "Roll back, to no change": ({ revision }) =>
    call("POST", "/v1/channels/stable/rollback", { revision }),
  "Create a channel": [
    ({ revision }, name) => call("PUT", `/v1/channels/${name}`, { revision }),
    noChannel,
  ],
  "Delete a channel": [(_, name) => call("DELETE", `/v1/channels/${name}`), channel],
  "Update an instance": (server) =>
    call("PATCH", `/v1/instances/${anyId(server)}`, { hostname: "other" }),
  // No later request needs the tokens that these end.
  "Rebuild an instance": (server) => call("POST", `/v1/instances/${anyId(server)}/rebuild`, {}),
  "Replace a token": (server) => call("POST", `/v1/instances/${anyId(server)}/token`),
  "Replace an instance": (server) => ({
    ...call("POST", `/v1/instances/${anyId(server)}/replace`),
    body: server.recordText,
  }),
  "Register an instance": [
    ({ recordText }, id) => ({ ...call("PUT", `/v1/instances/${id}`), body: recordText }),
    noInstance,
  ],
  "Delete an instance": [(_, { id }) => call("DELETE", `/v1/instances/${id}`), instance],
  "Import an instance": [
    (_, { id, body }) => ({ ...call("PUT", `/v1/objects/instances/${id}?revive=true`), body }),
    deletedExport,
  ],
  "seed `report`": [
    ({ edgeHeaders }, { token }) => ({
      ...post(`/seed/${token}/report`, READY),
      headers: edgeHeaders,
    }),
    instance,
  ],
  "`/instance-report`": [
    (_, credential) => post("/instance-report", { credential, report: READY }),
    reportToken,
  ],
};
