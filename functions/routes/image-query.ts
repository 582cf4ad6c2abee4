import { BootsealError } from "../../shared/errors.ts";
import { parseSelector, type Query, requireOs, type Selector } from "../../shared/selector/selector.ts";
import { NONCE } from "../../shared/signing/claims.ts";

export interface ImageQuery {
  /** As sent, less the nonce. */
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
