import * as z from "zod/mini";
import { isLoopback } from "../../loopback.ts";
import { commonFields, type Issuer, wrongEntry } from "../issuer.ts";
import { fieldsSchema, type IssuerFields } from "./fields.ts";
import { guestWrittenFault } from "./guest-written.ts";
import { type Download, inlineKeys, remoteKeys } from "./keys.ts";
import { PRESETS, type Preset } from "./presets.ts";
import { type Service, verifyToken } from "./verify.ts";

const DEFAULT_MAX_AGE_SECONDS = 300;
const SET_BY_PRESET = ["id", "nonce", "mustPin"] as const;

const presetNames = Object.keys(PRESETS) as (keyof typeof PRESETS)[];

export const jwtEntrySchema = z.extend(fieldsSchema, {
  ...commonFields,
  preset: z.optional(z.enum(presetNames)),
});

/** Makes the issuer for an attestation service, which checks the hardware and signs a JWT. */
export async function jwtIssuer(
  entry: z.infer<typeof jwtEntrySchema>,
  download: Download,
): Promise<Issuer> {
  const preset: Preset = entry.preset ? PRESETS[entry.preset] : {};
  const fixed =
    entry.preset &&
    (SET_BY_PRESET.find((field) => entry[field]) ??
      Object.keys(preset.measurementClaims ?? {}).find((name) => entry.measurementClaims?.[name]));
  if (fixed) wrongEntry(`${fixed} belongs to the preset; remove one of the two`);
  if (entry.jwks && entry.jwksUrl) wrongEntry("give jwks or jwksUrl, not both");
  const fields: IssuerFields = { ...preset, ...entry };
  const need = <Field extends keyof IssuerFields>(field: Field): NonNullable<IssuerFields[Field]> =>
    fields[field] ?? wrongEntry(`it needs ${field}`);

  const [iss, algorithms] = [need("iss"), need("algorithms")];
  const measurementClaims = { ...preset.measurementClaims, ...need("measurementClaims") };
  const jwksUrl = fields.jwksUrl ?? (entry.preset === "maa" ? `${iss}/certs` : undefined);
  if (entry.preset === "maa" && iss.endsWith("/"))
    wrongEntry("MAA's iss has no final slash; remove it");
  const service: Service = {
    algorithms,
    keys: fields.jwks
      ? await inlineKeys(fields.jwks, algorithms)
      : remoteKeys(checkKeysUrl(jwksUrl), algorithms, download),
    audience: entry.preset === "confidential-space" ? need("audience") : fields.audience,
    maxAgeSeconds: fields.maxAgeSeconds ?? DEFAULT_MAX_AGE_SECONDS,
    rules: [...(preset.rules ?? []), ...(entry.rules ?? [])],
    id: need("id"),
    nonce: need("nonce"),
    measurementClaims,
  };
  checkTerms(service, preset);
  const names = Object.keys(measurementClaims);
  return {
    name: entry.name,
    origin: { field: "iss", value: iss },
    measurementForms: Object.fromEntries(names.map((it) => [it, preset.measurementForms?.[it]])),
    mustPin: fields.mustPin ?? [names],
    measurement: entry.measurement ?? {},
    idFault: (id) => idFault(service, id),
    verify: (jwt, nonce, now) => verifyToken(service, jwt, nonce, now),
  };
}

function idFault({ id: { claim, lowercase } }: Service, id: string): string | undefined {
  if (lowercase && id !== id.toLowerCase())
    return `this issuer's ids are in lower case; register ${id.toLowerCase()}`;
  const claims = [claim].flat();
  if (claims.length > 1 && id.split(".").length !== claims.length)
    return `this issuer's ids are ${claims.join(", ")}, joined by dots`;
  return undefined;
}

function checkKeysUrl(url: string | undefined): string {
  if (!url) wrongEntry("it needs jwks or jwksUrl");
  const parsed = /^https?:\/\/[^\s@]+\/\S*$/.test(url) && URL.parse(url);
  if (!parsed || parsed.username || !(parsed.protocol === "https:" || isLoopback(parsed)))
    wrongEntry("jwksUrl must be an https URL, or one on loopback");
  return url;
}

function checkTerms(service: Service, { guestWritten }: Preset): void {
  if (service.rules.length === 0)
    wrongEntry("it needs rules that refuse a debuggable or non-confidential VM");
  const measured = Object.values(service.measurementClaims);
  if (measured.length === 0) wrongEntry("measurementClaims must name a claim");
  const trusted = [service.id, ...service.rules].flatMap(({ claim }) => claim);
  const fault = guestWrittenFault([...trusted, ...measured], service.nonce.claim, guestWritten);
  if (fault) wrongEntry(fault);
}
