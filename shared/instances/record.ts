import * as z from "zod";
import { isBase64 } from "../base64.ts";
import { jsonSize } from "../bytes.ts";
import { dictionary } from "../dictionary.ts";
import { messageOf } from "../errors.ts";
import { formatBytes, limits } from "../limits.ts";
import { checkNetworkConfig } from "../provisioners/cloud-init/check/network-config.ts";
import { HOSTNAME, USER_NAME } from "../provisioners/identity.ts";
import { requireOs, selectorFrom } from "../selector/selector.ts";
import { isError, type Problem } from "../source-file.ts";
import { REVISION } from "../store/revisions.ts";
import { sshKeyFault } from "./ssh-keys.ts";

export const DELIVERIES = ["seed-url", "token", "attested"] as const;

// Bootseal sets the first three itself; the rest would stop or redirect provisioning.
const RESERVED_META_DATA =
  /^(?:instance.id|local.hostname|public.keys|dsmode|seedfrom|network.interfaces|network.config)$/i;

const selector = z
  .strictObject({
    os: z.string(),
    release: z.string("must be text, since the number 22.10 would be 22.1").optional(),
    arch: z.string().optional(),
    variant: z.string().optional(),
    channel: z.string().optional(),
    labels: dictionary(z.string()).optional(),
  })
  .superRefine((fields, context) => {
    try {
      requireOs(selectorFrom(fields));
    } catch (error) {
      context.addIssue(messageOf(error));
    }
  });

const sshKey = z
  .string()
  .trim()
  .superRefine((key, context) => {
    const fault = sshKeyFault(key);
    if (fault) context.addIssue(fault);
  });

const admin = z
  .strictObject({
    name: z
      .string()
      .regex(USER_NAME, "must be up to 32 letters, digits, _ . and -, and not start with a digit"),
    passwordHash: z
      .string()
      .regex(
        /^\$[a-z0-9]{1,8}\$[\w./=,$+]{16,255}$/,
        "must be a crypt hash, such as openssl passwd -6 prints",
      )
      .optional(),
    passwordLogin: z
      .boolean()
      .optional()
      .describe("Whether sshd accepts passwords. Default false."),
  })
  .refine(({ passwordLogin, passwordHash }) => !passwordLogin || passwordHash, {
    path: ["passwordLogin"],
    message: "needs a passwordHash",
  });

const metaData = dictionary(z.unknown()).superRefine((data, context) => {
  for (const key of Object.keys(data).filter((it) => RESERVED_META_DATA.test(it))) {
    context.addIssue({ code: "custom", path: [key], message: "this key is reserved" });
  }
  if (!isPortable(data, limits.nesting)) {
    context.addIssue(`must be well-formed text, nested at most ${limits.nesting} deep`);
  } else if (jsonSize(data) > limits.metaDataBytes) {
    context.addIssue(`is at most ${formatBytes(limits.metaDataBytes)}`);
  }
});

const networkConfig = z
  .string()
  .max(limits.networkConfigBytes, {
    abort: true,
    message: `is at most ${formatBytes(limits.networkConfigBytes)}`,
  })
  .transform((text, context) => {
    const file = checkNetworkConfig(text);
    for (const problem of file.problems.filter(isError)) context.addIssue(toIssue(problem, []));
    return file.text;
  });

const userData = z
  .string()
  .refine(isBase64, { abort: true, message: "must be base64, padded and on one line" })
  .refine(
    (text) => decodedSize(text) <= limits.userDataBytes,
    `is at most ${formatBytes(limits.userDataBytes)}`,
  );

const pin = z.string().trim().min(1).max(256);
const attestation = z.strictObject({
  issuer: z.string().max(64).describe("A name in BOOTSEAL_ATTESTATION."),
  measurement: dictionary(z.union([pin, z.array(pin).min(1).max(64)]))
    .optional()
    .describe("The allowed value, or values, of each measurement, on top of what the issuer pins."),
});

// Such a path needs no quoting in a script or in a systemd unit.
const plainPath = z
  .string()
  .max(255)
  .regex(/^(?:\/\w[\w.:-]*)+$/, "must be an absolute path of letters, digits, . : _ and -");

export const instanceRecordSchema = z.strictObject({
  delivery: z.enum(DELIVERIES),
  attestation: attestation.optional().describe("Required for attested delivery."),
  selector,
  revision: z.string().regex(REVISION, "must be 64 hex digits").optional(),
  hostname: z.string().max(253).regex(HOSTNAME, "must be a DNS name").optional(),
  metaData: metaData
    .optional()
    .describe("Extra meta-data. Every local user of the guest can read it."),
  sshKeys: z
    .preprocess(
      // The keys are counted first, so that a huge list is not checked key by key.
      (keys, context) => {
        if (Array.isArray(keys) && keys.length > limits.sshKeys)
          context.addIssue(`has at most ${limits.sshKeys} keys`);
        return keys;
      },
      z.array(sshKey),
    )
    .optional()
    .describe("One line of authorized_keys for each item."),
  admin: admin.optional(),
  resourceDisk: z
    .strictObject({ device: plainPath, mountPoint: plainPath })
    .optional()
    .describe("A temporary disk that arrives as NTFS, to format and mount at each boot."),
  networkConfig: networkConfig
    .optional()
    .describe("cloud-init network-config, version 1 or 2, as YAML."),
  platform: dictionary(z.string())
    .optional()
    .describe("This instance's own last layer, by file name."),
  reusableSeed: z
    .boolean()
    .optional()
    .describe("The seed URL stays open after a report, for a machine whose every boot is a first."),
  userData: userData.nullish().describe("The tenant's bytes, in base64. Never parsed."),
});

export type InstanceRecord = z.output<typeof instanceRecordSchema>;

function decodedSize(base64: string): number {
  return (base64.length / 4) * 3 - (base64.endsWith("==") ? 2 : Number(base64.endsWith("=")));
}

function isPortable(data: unknown, depth: number): boolean {
  if (typeof data === "string") return data.isWellFormed();
  if (typeof data !== "object" || data === null)
    return typeof data !== "number" || Number.isFinite(data);
  return (
    depth > 0 &&
    Object.entries(data).every(([key, item]) => key.isWellFormed() && isPortable(item, depth - 1))
  );
}

/** A problem in a file that a record holds, as a fault of the field at `path`. */
export function toIssue(
  { line, message, fix }: Problem,
  path: string[],
): { code: "custom"; path: string[]; message: string } {
  return { code: "custom", path, message: `line ${line}: ${message}; ${fix}` };
}
