import { calculateJwkThumbprint } from "jose";
import { type Bytes, toLossyText } from "../../shared/bytes.ts";
import { BootsealError } from "../../shared/errors.ts";
import { limits } from "../../shared/limits.ts";
import { problemIn } from "../../shared/problem.ts";
import type { Query } from "../../shared/selector/selector.ts";
import {
  type AccessClaims,
  attestationNonce,
  type ImageClaims,
  type InstanceClaims,
  randomSecret,
} from "../../shared/signing/claims.ts";
import { parseTrust } from "../../shared/signing/keyset.ts";
import {
  type Verified,
  type VerifyOptions,
  verifyImageData,
  verifyInstanceAccess,
  verifyInstanceData,
} from "../../shared/signing/verify.ts";
import { readText } from "../files.ts";
import type { CredentialSource } from "./credential.ts";
import { readFloors } from "./floors.ts";
import { type HttpReply, send } from "./http.ts";
import { createInPlaceRecipient, hasSignatureOf } from "./in-place.ts";
import { type Route, routeOf } from "./route.ts";
import { requireSecrecy, type Settings } from "./settings.ts";
import type { State } from "./state.ts";

/** Where the broker is, and what its replies are checked against. */
interface Broker extends VerifyOptions {
  /** The broker's URL, with no final slash. */
  url: string;
  route?: Route | undefined;
}

/** What one attempt to fetch from a broker needs. */
interface Attempt extends Broker {
  signal: AbortSignal;
}

export async function readBroker(
  settings: Settings,
  trustFile: string,
  state: State,
): Promise<Broker> {
  return {
    url: settings.url,
    trust: parseTrust(await readText(trustFile)),
    route: await routeOf(settings),
    floors: await readFloors(state),
  };
}

export async function fetchImageData(
  attempt: Attempt,
  selector: Query,
): Promise<Verified<ImageClaims>> {
  const nonce = randomSecret();
  const query = new URLSearchParams([...Object.entries(selector), ["nonce", nonce]]);
  const jws = await ask(attempt, `/image-data?${query}`);
  return verifyImageData(jws, { ...attempt, selector, nonce, screen: hasSignatureOf });
}

export async function fetchInstanceData(
  attempt: Attempt,
  source: CredentialSource,
): Promise<Verified<InstanceClaims>> {
  if (source.delivery === "token") requireSecrecy(attempt.url);
  const nonce = randomSecret();
  const { key, decrypt } = createInPlaceRecipient();
  const commitment = await attestationNonce(
    attempt.trust.issuer,
    nonce,
    await calculateJwkThumbprint(key),
  );
  const credential = await source.obtain(commitment, attempt.signal);
  const jwe = await ask(
    attempt,
    "/instance-data",
    JSON.stringify({ delivery: source.delivery, credential, nonce, key }),
  );
  const request = { ...attempt, credential, recipient: key, nonce, screen: hasSignatureOf };
  return verifyInstanceData(decrypt(source.unseal ? await source.unseal(jwe) : jwe), request);
}

export async function fetchAccess(
  attempt: Attempt,
  credential: string,
): Promise<Verified<AccessClaims>> {
  const nonce = randomSecret();
  const { key, decrypt } = createInPlaceRecipient();
  const jwe = await ask(attempt, "/instance-access", JSON.stringify({ credential, nonce, key }));
  const request = { ...attempt, credential, recipient: key, nonce, screen: hasSignatureOf };
  return verifyInstanceAccess(decrypt(jwe), request);
}

async function ask({ url, route, signal }: Attempt, path: string, body?: string): Promise<Bytes> {
  const reply = await send(new URL(url + path), {
    ...(body && { body, headers: { "content-type": "application/json" } }),
    route,
    maxBytes: limits.replyBytes,
    signal,
  });
  const { status } = reply;
  if (status === 200) return reply.body;
  const isTemporary = (status >= 500 && status < 600) || status === 408 || status === 429;
  // Errors are not signed, so their code is shown and never acted on.
  throw new BootsealError(isTemporary ? "unreachable" : "failed", describeRefusal(url, reply));
}

export function describeRefusal(url: string, { status, body }: HttpReply): string {
  const problem = problemIn(toLossyText(body));
  const reason = problem
    ? `${problem.message.slice(0, 300)} (${problem.code})`
    : "check the URL, and any proxy on the way";
  return `${url} answered ${status}: ${reason}`;
}
