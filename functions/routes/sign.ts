import type { Bytes } from "../../shared/bytes.ts";
import { BootsealError } from "../../shared/errors.ts";
import { isWhole, type Piece, type Pieces } from "../../shared/pieces.ts";
import { REPLY_SECONDS } from "../../shared/signing/claims.ts";
import { epochSeconds, formatTime, type Keyset } from "../../shared/signing/keyset.ts";
import type { Services } from "../broker/context.ts";

/**
 * Signs `claims` together with `rendered`, a JSON object that is large, cached and not parsed
 * again.
 */
export function signClaims(
  services: Services,
  type: string,
  claims: object,
  rendered: Bytes | Pieces,
): Promise<Piece> {
  const { signer } = services.settings;
  const now = epochSeconds(services.now());
  requireLiveKeyset(signer.keyset, now);
  const head = JSON.stringify({ iss: signer.keyset.iss, exp: now + REPLY_SECONDS, ...claims });
  const [first = "", ...rest] = isWhole(rendered) ? [rendered] : rendered.pieces;
  // The first object's closing brace and the second's opening one become a comma.
  const opened = typeof first === "string" ? first.slice(1) : first.subarray(1);
  return signer.sign(type, [`${head.slice(0, -1)},`, opened, ...rest]);
}

export function requireLiveKeyset({ exp }: Keyset, now: number): void {
  if (now < exp) return;
  const message = `the keyset in BOOTSEAL_KEYS expired at ${formatTime(exp)}; run bootseal keys renew`;
  throw new BootsealError("keyset-expired", message);
}
