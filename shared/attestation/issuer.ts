import * as z from "zod/mini";
import { type BootsealError, messageOf, quoted } from "../errors.ts";
import { isLoopback } from "../loopback.ts";
import { parseJson } from "../parse.ts";
import { fieldsSchema, type IssuerFields, type Rule, text } from "./fields.ts";
import { guestWrittenFault } from "./guest-written.ts";
import { type Download, type IssuerKeys, inlineKeys, remoteKeys } from "./keys.ts";
import { hopelessPinFault, type PinningTerms, unknownPinFault } from "./measurement.ts";
import { PRESETS, type Preset } from "./presets.ts";

const DEFAULT_MAX_AGE_SECONDS = 300;
const SET_BY_PRESET = ["id", "nonce", "mustPin"] as const;

const presetNames = Object.keys(PRESETS) as (keyof typeof PRESETS)[];

const entrySchema = z.extend(fieldsSchema, {
  name: text.check(z.regex(/^[\w.-]{1,64}$/, "must be up to 64 letters, digits, . _ and -")),
  preset: z.optional(z.enum(presetNames, `must be one of ${presetNames.join(", ")}`)),
});

type Entry = z.infer<typeof entrySchema>;

/** An attestation service that this broker believes, and on what terms. */
export interface Issuer extends PinningTerms {
  name: string;
  iss: string;
  algorithms: string[];
  keys: IssuerKeys;
  audience: string | undefined;
  maxAgeSeconds: number;
  rules: Rule[];
  id: NonNullable<IssuerFields["id"]>;
  nonce: NonNullable<IssuerFields["nonce"]>;
}

/** Reads the setting BOOTSEAL_ATTESTATION. Nothing is downloaded until a token needs it. */
export async function parseIssuers(json: string, download: Download): Promise<Issuer[]> {
  const issuers: Issuer[] = [];
  for (const entry of json ? parseEntries(json) : []) {
    const issuer = await toIssuer(entry, download).catch((error) =>
      fail(`issuer ${quoted(entry.name)}: ${messageOf(error)}`),
    );
    // A token finds its issuer by `iss`, and a record by `name`, so both must be unique.
    for (const field of ["name", "iss"] as const) {
      if (issuers.some((other) => other[field] === issuer[field]))
        fail(`two issuers have the ${field} ${quoted(issuer[field])}`);
    }
    issuers.push(issuer);
  }
  return issuers;
}

function parseEntries(json: string): Entry[] {
  try {
    return parseJson(
      z.array(entrySchema, "must be a list of issuers"),
      json,
      "misconfigured",
      "it",
    );
  } catch (error) {
    const faults = (error as BootsealError).faults
      .slice(0, 8)
      .map((it) => `${it.field}: ${it.message}`);
    return fail(faults.join("; ") || messageOf(error));
  }
}

async function toIssuer(entry: Entry, download: Download): Promise<Issuer> {
  const preset: Preset = entry.preset ? PRESETS[entry.preset] : {};
  const fixed =
    entry.preset &&
    (SET_BY_PRESET.find((field) => entry[field]) ??
      Object.keys(preset.measurementClaims ?? {}).find((name) => entry.measurementClaims?.[name]));
  if (fixed) fail(`${fixed} belongs to the preset; remove one of the two`);
  if (entry.jwks && entry.jwksUrl) fail("give jwks or jwksUrl, not both");
  const fields: IssuerFields = { ...preset, ...entry };
  const need = <Field extends keyof IssuerFields>(field: Field): NonNullable<IssuerFields[Field]> =>
    fields[field] ?? fail(`it needs ${field}`);

  const [iss, algorithms] = [need("iss"), need("algorithms")];
  const measurementClaims = { ...preset.measurementClaims, ...need("measurementClaims") };
  const jwksUrl = fields.jwksUrl ?? (entry.preset === "maa" ? `${iss}/certs` : undefined);
  if (entry.preset === "maa" && iss.endsWith("/")) fail("MAA's iss has no final slash; remove it");
  const issuer: Issuer = {
    name: entry.name,
    iss,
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
    measurementForms: preset.measurementForms ?? {},
    mustPin: fields.mustPin ?? [Object.keys(measurementClaims)],
    measurement: fields.measurement ?? {},
  };
  checkTerms(issuer, preset);
  return issuer;
}

function checkKeysUrl(url: string | undefined): string {
  if (!url) fail("it needs jwks or jwksUrl");
  const parsed = /^https?:\/\/[^\s@]+\/\S*$/.test(url) && URL.parse(url);
  if (!parsed || parsed.username || !(parsed.protocol === "https:" || isLoopback(parsed)))
    fail("jwksUrl must be an https URL, or one on loopback");
  return url;
}

function checkTerms(issuer: Issuer, { guestWritten }: Preset): void {
  if (issuer.rules.length === 0)
    fail("it needs rules that refuse a debuggable or non-confidential VM");
  const measured = Object.values(issuer.measurementClaims);
  if (measured.length === 0) fail("measurementClaims must name a claim");
  const trusted = [issuer.id, ...issuer.rules].flatMap(({ claim }) => claim);
  const fault =
    unknownPinFault(issuer, [...issuer.mustPin.flat(), ...Object.keys(issuer.measurement)]) ??
    hopelessPinFault(issuer, issuer.measurement) ??
    guestWrittenFault([...trusted, ...measured], issuer.nonce.claim, guestWritten);
  if (fault) fail(fault);
}

function fail(message: string): never {
  throw new Error(message);
}
