import { startStandIn } from "./server.ts";

/**
 * The network between a command and a broker. `behave` is given the number of the request, from 1,
 * a function that passes the request on, and the request. It returns the reply.
 */
export async function startRelay(broker, behave) {
  let count = 0;
  const relay = await startStandIn((request, body) => {
    const { method, url, headers } = request;
    const pass = async () => {
      const reply = await broker.api(method, url, body ? JSON.parse(body) : undefined, {
        token: headers.authorization.replace("Bearer ", ""),
      });
      return { status: reply.status, body: reply.text };
    };
    return behave(++count, pass, request);
  });
  return { ...relay, cli: (args) => broker.cli(args, { env: { BOOTSEAL_URL: relay.url } }) };
}

export const problem = (status, code) => ({ status, body: JSON.stringify({ code, detail: code }) });

export function hangUp(request) {
  request.socket.destroy();
  return "";
}
