import type { ServerResponse } from "node:http";
import { RESPONSE_ALREADY_SENT } from "@hono/node-server/utils/response";
import type { SendPieces } from "../../broker/context.ts";

/**
 * Hands a reply's pieces to the socket in one write. On Node, a new buffer to join them in would
 * cost as much as all the rest of the reply.
 */
export function piecesSender(outgoing: ServerResponse): SendPieces | undefined {
  // Hono answers HEAD with a copy of the route's reply, which would then be sent a second time.
  if (outgoing.req.method === "HEAD") return undefined;
  return ({ pieces, length }, headers) => {
    outgoing.writeHead(200, { ...headers, "content-length": length }).cork();
    for (const piece of pieces) outgoing.write(piece);
    outgoing.end();
    return RESPONSE_ALREADY_SENT;
  };
}
