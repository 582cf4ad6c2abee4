import { sha256Hex } from "../bytes.ts";
import { BootsealError } from "../errors.ts";
import { CHANNEL_NAME } from "../selector/selector.ts";
import { randomSecret } from "../signing/claims.ts";
import { formatTime } from "../signing/keyset.ts";

export const SCOPES = ["read", "publish", "instances", "secrets", "nova"] as const;
export type Scope = (typeof SCOPES)[number];

export interface ApiToken {
  name: string;
  scopes: Scope[];
  /** The only channels that it may move. Without this, the publish scope moves any. */
  channels?: string[] | undefined;
  /** When it stops working, in seconds since 1970. */
  expires?: number | undefined;
}

/** The configured tokens, keyed by the SHA-256 of each in hex. */
export type ApiTokens = ReadonlyMap<string, ApiToken>;

const ENTRY =
  /^([\w.@-]{1,64}):([a-z+]+):([0-9a-f]{64})(?::channels=([^:]*))?(?::expires=(\d{1,11}))?$/i;

/**
 * Reads entries of the form `NAME:SCOPE+SCOPE:SHA256[:channels=A+B][:expires=SECONDS]`. An error
 * never quotes an entry, in case the operator pasted a token there.
 */
export function parseApiTokens(entries: string[]): ApiTokens {
  const tokens = new Map<string, ApiToken>();
  for (const [index, entry] of entries.entries()) {
    const [, name, list = "", hash = "", channelList, expiry] = ENTRY.exec(entry) ?? [];
    const channels = channelList?.toLowerCase().split("+");
    const scopes = list.toLowerCase().split("+");
    const fail = (fault: string): never => {
      throw new BootsealError("misconfigured", `entry ${index + 1} ${fault}`);
    };
    if (!name) return fail("is not NAME:SCOPE+SCOPE:SHA256; make one with bootseal keys token");
    if (!scopes.every(isScope)) return fail(`has a scope other than ${SCOPES.join(", ")}`);
    if (channels?.some((channel) => !CHANNEL_NAME.test(channel)))
      return fail("has a channel that is not up to 64 letters, digits, . _ and -");
    if (tokens.has(hash.toLowerCase())) return fail("has the same hash as an earlier one");
    tokens.set(hash.toLowerCase(), {
      name,
      scopes,
      channels,
      expires: expiry ? Number(expiry) : undefined,
    });
  }
  return tokens;
}

export async function createApiToken({
  name,
  scopes,
  channels,
  expires,
}: ApiToken): Promise<{ token: string; entry: string }> {
  const token = `bootseal_${randomSecret()}`;
  const fields = [name, scopes.join("+"), await sha256Hex(token)];
  if (channels) fields.push(`channels=${channels.join("+")}`);
  if (expires !== undefined) fields.push(`expires=${expires}`);
  return { token, entry: fields.join(":") };
}

export function bearerToken(authorization: string | undefined): string | undefined {
  return /^Bearer +(\S+) *$/i.exec(authorization ?? "")?.[1];
}

/** Finds the token that a caller showed, and requires it to have one of the `accepted` scopes. */
export async function authorize(
  tokens: ApiTokens,
  shown: string | undefined,
  accepted: Scope[],
  now: number,
): Promise<ApiToken> {
  if (tokens.size === 0)
    throw new BootsealError(
      "api-closed",
      "the API is closed, because BOOTSEAL_API_TOKENS is not set",
    );
  const token = shown ? tokens.get(await sha256Hex(shown)) : undefined;
  if (!token)
    throw new BootsealError(
      "unauthenticated",
      "send a valid API token as Authorization: Bearer TOKEN",
    );
  if (token.expires !== undefined && now >= token.expires * 1000)
    throw new BootsealError(
      "unauthenticated",
      `the token ${token.name} expired at ${formatTime(token.expires)}`,
    );
  requireScope(token, accepted);
  return token;
}

export function requireScope(token: ApiToken, accepted: Scope[]): void {
  if (accepted.some((scope) => token.scopes.includes(scope))) return;
  throw new BootsealError(
    "missing-scope",
    `the token ${token.name} needs the ${accepted.join(" or ")} scope`,
  );
}

/** Requires that a token may move `channel`, or every channel if the call names none. */
export function requireChannel({ name, channels }: ApiToken, channel: string | undefined): void {
  if (!channels || channels.some((it) => it === channel)) return;
  throw new BootsealError(
    "missing-scope",
    `the token ${name} may move only ${channels.join(", ")}, not ${channel ?? "every channel, as this call can"}`,
  );
}

export function isScope(word: string): word is Scope {
  return (SCOPES as readonly string[]).includes(word);
}
