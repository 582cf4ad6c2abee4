import * as z from "zod/mini";
import { type BootsealError, messageOf, quoted } from "../errors.ts";
import { parseJson } from "../parse.ts";
import { azureSnpEntrySchema, azureSnpIssuer } from "./azure-snp/issuer.ts";
import { type Issuer, wrongEntry } from "./issuer.ts";
import { jwtEntrySchema, jwtIssuer } from "./jwt/issuer.ts";
import type { Download } from "./jwt/keys.ts";
import { PRESETS } from "./jwt/presets.ts";
import { hopelessPinFault, unknownPinFault } from "./measurement.ts";
import { sevSnpEntrySchema, sevSnpIssuer } from "./sev-snp/issuer.ts";
import { tpmEntrySchema, tpmIssuer } from "./tpm/issuer.ts";
import { issuerFor } from "./verify.ts";

const presetNames = [...Object.keys(PRESETS), "tpm", "sev-snp", "azure-snp"];
const entrySchema = z.discriminatedUnion(
  "preset",
  [jwtEntrySchema, tpmEntrySchema, sevSnpEntrySchema, azureSnpEntrySchema],
  `must be one of ${presetNames.join(", ")}`,
);

type Entry = z.infer<typeof entrySchema>;

/** Reads the setting BOOTSEAL_ATTESTATION. Nothing is downloaded until a token needs it. */
export async function parseIssuers(json: string, download: Download): Promise<Issuer[]> {
  const issuers: Issuer[] = [];
  for (const entry of json ? parseEntries(json) : []) {
    const issuer = await toIssuer(entry, download)
      .then(checkPins)
      .catch((error) => wrongEntry(`issuer ${quoted(entry.name)}: ${messageOf(error)}`));
    // A record finds its issuer by name, and a credential by origin, so both must be unique.
    if (issuers.some(({ name }) => name === issuer.name))
      wrongEntry(`two issuers have the name ${quoted(issuer.name)}`);
    if (issuerFor(issuers, issuer.origin))
      wrongEntry(`two issuers have the ${issuer.origin.field} ${quoted(issuer.origin.value)}`);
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
    return wrongEntry(faults.join("; ") || messageOf(error));
  }
}

async function toIssuer(entry: Entry, download: Download): Promise<Issuer> {
  switch (entry.preset) {
    case "tpm":
      return tpmIssuer(entry);
    case "sev-snp":
      return sevSnpIssuer(entry);
    case "azure-snp":
      return azureSnpIssuer(entry);
    default:
      return jwtIssuer(entry, download);
  }
}

function checkPins(issuer: Issuer): Issuer {
  const fault =
    unknownPinFault(issuer, [...issuer.mustPin.flat(), ...Object.keys(issuer.measurement)]) ??
    hopelessPinFault(issuer, issuer.measurement);
  return fault ? wrongEntry(fault) : issuer;
}
