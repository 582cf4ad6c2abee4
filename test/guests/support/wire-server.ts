import { text } from "node:stream/consumers";
import { parseXml } from "@rgrove/parse-xml";
import { serve } from "../../support/server.ts";

/** Each element's text by its path, so that two reports compare whatever their layout. */
function leavesOf(element, path = element.name) {
  const children = element.children.filter(({ type }) => type === "element");
  if (children.length === 0) return [`${path}=${element.text}`];
  return children.flatMap((child) => leavesOf(child, `${path}/${child.name}`));
}

/**
 * A stand-in for Azure's wire server, on loopback. Its routes and headers are those that
 * cloud-init, Afterburn and WALinuxAgent use, and its goal state has the elements of those that
 * WALinuxAgent's tests recorded. Each request takes the next entry of `troubles`, if there is one,
 * and gets that status or body in place of the right reply.
 */
export async function startWireServer() {
  const wire = { requests: [], reports: [], troubles: [] };
  const goalState = () => `<?xml version="1.0" encoding="utf-8"?>
    <GoalState xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:noNamespaceSchemaLocation="goalstate10.xsd">
      <Version>2012-11-30</Version>
      <Incarnation>7</Incarnation>
      <Machine><ExpectedState>Started</ExpectedState></Machine>
      <Container>
        <ContainerId>3f1c9a52-0d7e-4b66-9a41-5c2e8d7b1f03</ContainerId>
        <RoleInstanceList><RoleInstance>
          <InstanceId>9d24e7c0._web&amp;&lt;1</InstanceId>
          <State>Started</State>
          <Configuration>
            <ExtensionsConfig>${server.url}/machine/x?comp=config&amp;type=extensionsConfig</ExtensionsConfig>
            <Certificates>${server.url}/machine/x?comp=certificates</Certificates>
          </Configuration>
        </RoleInstance></RoleInstanceList>
      </Container>
    </GoalState>`;

  const server = await serve(async (request, response) => {
    const { method, headers } = request;
    const [route, body] = [`${method} ${request.url}`, await text(request)];
    wire.requests.push(route);
    const trouble = wire.troubles.shift();
    if (typeof trouble === "number") return response.writeHead(trouble).end();
    if (trouble) return response.end(trouble);
    if (headers["x-ms-version"] !== "2012-11-30" || !headers["x-ms-agent-name"])
      return response.writeHead(400).end();
    if (route === "GET /machine/?comp=goalstate") return response.end(goalState());
    if (route !== "POST /machine?comp=health") return response.writeHead(404).end();
    if (!headers["content-length"]) return response.writeHead(411).end();
    wire.reports.push([headers["content-type"], ...leavesOf(parseXml(body).root)]);
    return response.end();
  });
  return Object.assign(wire, server);
}
