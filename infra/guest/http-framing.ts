// The two runtimes have different HTTP parsers. These rules refuse what only one of them would let
// through, so that a reply gets one verdict.
import type { IncomingHttpHeaders } from "node:http";
import { wellFormed } from "./well-formed.ts";

const FRAMING_HEADERS = ["content-length", "transfer-encoding", "connection", "proxy-connection"];
/** The runtimes decode other bytes in different ways, and so would count them differently. */
const SHORT_ASCII = /^[\t -~]{0,1000}$/;

/** Returns what is wrong with a 1xx reply. It can have no body, and cannot end the connection. */
export function interimFault(version: string, headers: IncomingHttpHeaders): string | undefined {
  if (version !== "1.1") return `a 1xx reply is in HTTP/${version}`;
  const name = FRAMING_HEADERS.find((it) => headers[it] !== undefined);
  return name === undefined ? undefined : `a 1xx reply has a ${name} header`;
}

/** Returns what is wrong with a reply's trailers, given their names and values. */
export function trailerFault(rawTrailers: string[]): string | undefined {
  return SHORT_ASCII.test(wellFormed(rawTrailers.join("")))
    ? undefined
    : "trailers that are not ASCII or pass 1,000 characters";
}
