import { BootsealError } from "../../shared/errors.ts";
import {
  parseSelector,
  type Query,
  requireOs,
  type Selector,
} from "../../shared/selector/selector.ts";
import { NONCE } from "../../shared/signing/claims.ts";

interface ImageQuery {
  /** The query as the request spelled it, without the nonce. */
  sent: Query;
  selector: Selector;
  nonce: string | undefined;
}

export function searchOf(url: string): string {
  const start = url.indexOf("?");
  return start < 0 ? "" : url.slice(start + 1);
}

export function parseImageQuery(
  search: string,
  defaults: Selector["values"],
  takesNonce: boolean,
): ImageQuery {
  const parameters: [string, string][] = [];
  let nonce: string | undefined;
  for (const [name, value] of new URLSearchParams(search)) {
    if (name !== "nonce" || !takesNonce) parameters.push([name, value]);
    else if (nonce === undefined) nonce = value;
    else throw new BootsealError("invalid-selector", 'the parameter "nonce" is repeated');
  }
  if (nonce && !NONCE.test(nonce))
    throw new BootsealError("invalid-request", '"nonce" must be 16 to 128 base64url characters');
  const selector = requireOs(parseSelector(parameters, defaults));
  return { sent: Object.fromEntries(parameters), selector, nonce: nonce || undefined };
}

/**
 * Splits a URL that ends in a valid nonce, without parsing the rest. Any other URL comes back
 * whole.
 */
export function splitOffNonce(url: string): [rest: string, nonce?: string] {
  const start = url.indexOf("&nonce=");
  const nonce = url.slice(start + "&nonce=".length);
  return start >= 0 && NONCE.test(nonce) ? [url.slice(0, start), nonce] : [url];
}
