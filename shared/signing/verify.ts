import { calculateJwkThumbprint, compactVerify, decodeProtectedHeader } from "jose";
import type { $ZodType } from "zod/v4/core";
import { type Bytes, toBytes, toText } from "../bytes.ts";
import { BootsealError, quoted, type RefusalCode } from "../errors.ts";
import { parseJson } from "../parse.ts";
import type { Query } from "../selector/selector.ts";
import {
  ACCESS_TYPE,
  type AccessClaims,
  accessClaimsSchema,
  credentialHash,
  IMAGE_TYPE,
  type ImageClaims,
  INSTANCE_TYPE,
  type InstanceClaims,
  imageClaimsSchema,
  instanceClaimsSchema,
} from "./claims.ts";
import { splitCompact } from "./compact.ts";
import {
  ALGORITHM,
  epochSeconds,
  formatTime,
  KEYSET_TYPE,
  type Keyset,
  keysetSchema,
  type PublicKey,
  pointOf,
  type Trust,
} from "./keyset.ts";

const SCREENED_BYTES = 256 * 1024;

/** The options that both verifiers take. */
export interface VerifyOptions {
  /** The root keys and issuer to trust, from `parseTrust`. */
  trust: Trust;
  /**
   * The highest keyset version seen so far, by the thumbprint of the root that signed it. An older
   * keyset is refused. Fill this from the `voucher` of earlier replies.
   */
  floors?: Record<string, number>;
  /** The time to check expiry against, in seconds since 1970. The default is the present. */
  now?: number;
  /**
   * A check of a large reply's signature that needs less memory, made first. It can only refuse: the
   * usual check still follows.
   */
  screen?: (jws: Bytes, key: PublicKey) => boolean;
}

/** What was asked of `/image-data`, which the reply must answer. */
export interface ImageRequest extends VerifyOptions {
  /** The selector, spelled exactly as it was sent. */
  selector: Query;
  /** The nonce, if one was sent. Without one, the reply's expiry is checked instead. */
  nonce?: string | undefined;
}

/** What was sent to `/instance-data`, which the reply must answer. */
export interface InstanceRequest extends VerifyOptions {
  /** The instance's token, or the attestation JWT. */
  credential: string;
  /** The `key` from `createRecipient`. */
  recipient: PublicKey;
  /** The nonce that was sent. */
  nonce: string;
}

/**
 * The keys that vouched for a reply: a root key signed a keyset, which lists the key that signed
 * the reply.
 */
export interface Voucher {
  /** The RFC 7638 thumbprint of the root key. */
  root: string;
  /** The id of the signing key. */
  kid: string;
  /** The keyset's version. */
  keysetVersion: number;
  /** When the keyset expires, in seconds since 1970. */
  keysetExpires: number;
}

/** A reply that has passed every check. */
export interface Verified<Claims> {
  /** The content of the reply, which can now be trusted. */
  claims: Claims;
  /** The keys that vouched for it. */
  voucher: Voucher;
}

/**
 * Verifies that a reply from `/image-data` comes from the trusted broker, answers this selector,
 * and is fresh.
 *
 * @param jws The body of the reply, a compact JWS.
 * @param request What to trust, and the selector and nonce that were sent.
 * @returns The reply's claims, and the keys that vouched for them.
 * @throws {BootsealError} With a `RefusalCode` that names the first check that failed.
 */
export async function verifyImageData(
  jws: string | Bytes,
  request: ImageRequest,
): Promise<Verified<ImageClaims>> {
  const now = request.now ?? epochSeconds();
  const { claims, voucher } = await verifyReply(jws, IMAGE_TYPE, imageClaimsSchema, request, now);
  // A host could pass on the reply for another image, which has a valid signature too.
  if (describe(claims.selector) !== describe(request.selector)) {
    refuse(
      "wrong-selector",
      `the reply is for ${describe(claims.selector)}, not ${describe(request.selector)}`,
    );
  }
  if (request.nonce !== undefined) checkNonce(claims.nonce, request.nonce);
  else if (claims.exp <= now)
    refuse("reply-expired", `the reply expired at ${formatTime(claims.exp)}`);
  return { claims, voucher };
}

/**
 * Verifies that a reply from `/instance-data` comes from the trusted broker, and answers this
 * request's credential, key and nonce.
 *
 * @param jws The compact JWS that the recipient's `decrypt` returned.
 * @param request What to trust, and the credential, key and nonce that were sent.
 * @returns The reply's claims, and the keys that vouched for them.
 * @throws {BootsealError} With a `RefusalCode` that names the first check that failed.
 */
export async function verifyInstanceData(
  jws: string | Bytes,
  request: InstanceRequest,
): Promise<Verified<InstanceClaims>> {
  const { claims, voucher } = await verifyReply(jws, INSTANCE_TYPE, instanceClaimsSchema, request);
  await checkBinding(claims, request);
  return { claims, voucher };
}

/** Verifies a reply from `/instance-access`, as `verifyInstanceData` does a whole seed. */
export async function verifyInstanceAccess(
  jws: Bytes,
  request: InstanceRequest,
): Promise<Verified<AccessClaims>> {
  const { claims, voucher } = await verifyReply(jws, ACCESS_TYPE, accessClaimsSchema, request);
  await checkBinding(claims, request);
  return { claims, voucher };
}

async function checkBinding(
  claims: Pick<InstanceClaims, "credential" | "recipient" | "nonce">,
  request: InstanceRequest,
): Promise<void> {
  // A host could relay the nonce under a credential of its own, or to a key of its own.
  if (claims.credential !== (await credentialHash(request.credential))) {
    refuse("wrong-credential", "the reply answers another instance's credential");
  }
  if (claims.recipient !== (await calculateJwkThumbprint(pointOf(request.recipient)))) {
    refuse("wrong-recipient", "the reply was encrypted to another key before it came here");
  }
  checkNonce(claims.nonce, request.nonce);
}

/** Checks what all kinds of reply share: the keyset, the signature, the type and the issuer. */
async function verifyReply<Claims extends { iss: string }>(
  reply: string | Bytes,
  type: string,
  schema: $ZodType<Claims>,
  options: VerifyOptions,
  now = options.now ?? epochSeconds(),
): Promise<Verified<Claims>> {
  const jws = typeof reply === "string" ? toBytes(reply) : reply;
  // Nothing in this header is trusted until the signature over it has been checked.
  const header = readHeader(jws, "the reply");
  const { keyset, root } = await verifyKeyset(toBytes(textOf(header.keyset)), options, now);
  const key = keyset.keys.find(({ kid }) => kid === header.kid);
  if (!key) refuse("unknown-key", `the reply's signing key is not in keyset ${keyset.version}`);
  const payload = await signedBy(jws, key, options.screen);
  if (payload === undefined)
    refuse("bad-signature", "the reply's signature does not match its content");
  if (header.typ !== type) refuse("wrong-type", `the reply's type is not ${type}`);
  const claims = parseJson(schema, payload, "malformed-reply", "the reply");
  const { issuer } = options.trust;
  if (claims.iss !== issuer)
    refuse("wrong-issuer", `the reply's issuer is ${quoted(claims.iss)}, not ${quoted(issuer)}`);
  return {
    claims,
    voucher: { root, kid: key.kid, keysetVersion: keyset.version, keysetExpires: keyset.exp },
  };
}

async function verifyKeyset(
  jws: Bytes,
  { trust, floors }: VerifyOptions,
  now: number,
): Promise<{ keyset: Keyset; root: string }> {
  const header = readHeader(jws, "the reply's keyset");
  for (const rootKey of trust.keys) {
    const payload = await signedBy(jws, rootKey);
    if (payload === undefined) continue;
    if (header.typ !== KEYSET_TYPE)
      refuse("wrong-keyset-type", `the keyset's type is not ${KEYSET_TYPE}`);
    const keyset = parseJson(keysetSchema, payload, "malformed-reply", "the reply's keyset");
    if (keyset.iss !== trust.issuer) {
      refuse(
        "wrong-keyset-issuer",
        `the keyset's issuer is ${quoted(keyset.iss)}, not ${quoted(trust.issuer)}`,
      );
    }
    // An older keyset may list a key that has since been revoked.
    const root = await calculateJwkThumbprint(pointOf(rootKey));
    const floor = Math.max(trust.minKeysetVersion, floors?.[root] ?? 0);
    if (keyset.version < floor)
      refuse("keyset-outdated", `keyset ${keyset.version} is older than version ${floor}`);
    if (keyset.exp <= now)
      refuse("keyset-expired", `the keyset expired at ${formatTime(keyset.exp)}`);
    return { keyset, root };
  }
  return refuse("foreign-root", "the keyset is not signed by a root key in trust.json");
}

function readHeader(jws: Bytes, what: string): Record<string, unknown> {
  let header: Record<string, unknown>;
  try {
    header = decodeProtectedHeader({
      protected: toText(splitCompact(jws, 3)?.[0] ?? new Uint8Array()),
    });
  } catch {
    refuse("malformed-reply", `${what} is not a compact JWS`);
  }
  if (header.alg !== ALGORITHM) {
    refuse(
      "wrong-algorithm",
      `${what} uses the algorithm ${quoted(textOf(header.alg))}, not ${ALGORITHM}`,
    );
  }
  // Such an extension could change what the signature covers, and a broker uses none.
  if (header.crit !== undefined) refuse("malformed-reply", `${what} has a critical extension`);
  return header;
}

/** A header's field may be any JSON value, and `String` throws on some of them. */
function textOf(field: unknown): string {
  return typeof field === "string" ? field : "";
}

async function signedBy(
  jws: Bytes,
  key: PublicKey,
  screen?: VerifyOptions["screen"],
): Promise<string | undefined> {
  try {
    if (screen && jws.length > SCREENED_BYTES && !screen(jws, key)) return undefined;
    return toText((await compactVerify(jws, pointOf(key), { algorithms: [ALGORITHM] })).payload);
  } catch {
    return undefined;
  }
}

function checkNonce(claimed: string | undefined, nonce: string): void {
  if (claimed !== nonce)
    refuse("wrong-nonce", "the reply lacks the nonce that was sent, so it may be a replay");
}

function describe(selector: Query): string {
  const present = Object.keys(selector).filter((name) => selector[name] !== "");
  return JSON.stringify(selector, present.sort());
}

function refuse(code: RefusalCode, message: string): never {
  throw new BootsealError(code, message);
}
