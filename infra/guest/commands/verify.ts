import * as z from "zod/mini";
import { toBytes } from "../../../shared/bytes.ts";
import { BootsealError, wrongCall } from "../../../shared/errors.ts";
import { parseJson } from "../../../shared/parse.ts";
import { parseTrust, publicKeySchema } from "../../../shared/signing/keyset.ts";
import {
  verifyImageData,
  verifyInstanceAccess,
  verifyInstanceData,
} from "../../../shared/signing/verify.ts";
import { readText } from "../../files.ts";
import { createInPlaceRecipient, hasSignatureOf } from "../in-place.ts";
import { print } from "../print.ts";
import { parseArguments } from "./arguments.ts";

const USAGE = `Usage: bootseal-guest verify --file FILE

Judges recorded replies as a fetch would, to test this build. It applies nothing.

  --file FILE  one case in JSON on each line; - is standard input

For each case it prints one line of JSON: what it verified, or the code of its refusal.`;

const caseSchema = z.object({
  /** A JWS, or a JWE if there is a `privateKey`. */
  jws: z.string(),
  /** The private half of `recipient`, as the `d` of a JWK. */
  privateKey: z.optional(z.string()),
  /** Whether the reply is from /instance-access. */
  access: z.optional(z.boolean()),
  /** The text of trust.json. */
  trust: z.string(),
  now: z.int(),
  floors: z.optional(z.record(z.string(), z.int())),
  nonce: z.optional(z.string()),
  selector: z.optional(z.record(z.string(), z.string())),
  credential: z.optional(z.string()),
  recipient: z.optional(publicKeySchema),
});

export async function runVerify(args: string[]): Promise<void> {
  const options = parseArguments(args, { file: { type: "string" } }, USAGE);
  if (!options) return;
  if (!options.file) throw wrongCall("verify needs --file; see --help");
  let count = 0;
  for (const line of (await readText(options.file)).split("\n")) {
    const place = `line ${++count}`;
    if (line.trim()) print(await judge(parseJson(caseSchema, line, "invalid-file", place)));
  }
}

async function judge(given: z.infer<typeof caseSchema>): Promise<string> {
  const { privateKey, now, floors = {}, nonce, selector = {}, credential, recipient } = given;
  try {
    const reply = toBytes(given.jws);
    const jws = privateKey ? createInPlaceRecipient(privateKey).decrypt(reply) : reply;
    const common = { trust: parseTrust(given.trust), now, floors, screen: hasSignatureOf };
    if (credential === undefined || !recipient)
      return JSON.stringify(await verifyImageData(jws, { ...common, selector, nonce }));
    const request = { ...common, credential, recipient, nonce: nonce ?? "" };
    if (given.access) return JSON.stringify(await verifyInstanceAccess(jws, request));
    return JSON.stringify(await verifyInstanceData(jws, request));
  } catch (error) {
    if (error instanceof BootsealError) return JSON.stringify({ refusal: error.code });
    throw error;
  }
}
