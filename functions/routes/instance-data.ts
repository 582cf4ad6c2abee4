import type { Hono } from "hono";
import * as z from "zod/mini";
import type { Proof } from "../../shared/attestation/issuer.ts";
import { verifyAttestation } from "../../shared/attestation/verify.ts";
import { type Bytes, toBytes } from "../../shared/bytes.ts";
import { BootsealError, hasCode } from "../../shared/errors.ts";
import { accessOf } from "../../shared/instances/access.ts";
import { openAttestedInstance } from "../../shared/instances/attested.ts";
import type { Instance } from "../../shared/instances/instance.ts";
import { readPart, readSeed } from "../../shared/instances/storage/read.ts";
import { openInstance } from "../../shared/instances/token.ts";
import { limits } from "../../shared/limits.ts";
import { attestationNonce, INSTANCE_TYPE } from "../../shared/signing/claims.ts";
import { outlastingRaces } from "../../shared/store/races.ts";
import type { LogLine, RouteEnv, Services } from "../broker/context.ts";
import { readJson } from "./body.ts";
import { BodyBudget } from "./body-budget.ts";
import { guestRequestSchema, recipientOf, signAndEncrypt } from "./guest-request.ts";
import { JOSE, reply } from "./reply.ts";

const requestSchema = z.strictObject({
  delivery: z.enum(["token", "attested"], 'must be "token" or "attested"'),
  ...guestRequestSchema.shape,
});

type GuestRequest = z.output<typeof requestSchema>;

interface Opened {
  instance: Instance;
  seal?: Proof["seal"];
}

export function addInstanceDataRoute(app: Hono<RouteEnv>, services: Services): void {
  // Anyone may call this route, and only an attested credential can be large.
  const attests = services.settings.attestationIssuers.length > 0;
  const limit = attests ? limits.guestBodyBytes : limits.tokenBodyBytes;
  const budget = new BodyBudget(limits.anonymousBodiesBytes, services.now);
  app.post("/instance-data", ({ req, env: { log } }) => {
    log.route = "/instance-data";
    return budget.spend(async (charge) => {
      const body = await readJson(req.raw, limit, requestSchema, charge).catch((error) => {
        if (attests || !hasCode(error, "too-large")) throw error;
        throw new BootsealError(
          "too-large",
          `${error.message}, as BOOTSEAL_ATTESTATION is not set`,
        );
      });
      return answer(services, body, log);
    });
  });
}

async function answer(services: Services, request: GuestRequest, log: LogLine): Promise<Response> {
  const { delivery, credential } = request;
  const { seal, ...opened } = await outlastingRaces(async () => {
    const { instance, seal }: Opened =
      delivery === "token"
        ? { instance: (await openInstance(services.store, credential, "token")).value }
        : await openAttested(services, request, log);
    log.instance = instance.id;
    log.revision = instance.seed.revision;
    return { id: instance.id, claims: await claimsOf(services, instance), seal };
  });
  const encrypted = await signAndEncrypt(services, INSTANCE_TYPE, request, opened);
  // The seal covers the whole reply, since the report token in it acts for the instance too.
  return reply(seal ? await seal(encrypted) : encrypted, JOSE);
}

async function claimsOf(services: Services, instance: Instance): Promise<Bytes> {
  const [seed, userData = null] = await Promise.all([
    readSeed(services, instance),
    readPart(services.store, instance, "userData"),
  ]);
  const access = instance.record.delivery === "token" ? accessOf(instance) : undefined;
  return toBytes(
    JSON.stringify({
      ...seed,
      "user-data": userData,
      "report-token": instance.reportToken,
      access,
    }),
  );
}

async function openAttested(
  { settings, store, now }: Services,
  request: GuestRequest,
  log: LogLine,
): Promise<Opened> {
  const { credential, nonce } = request;
  const recipient = await recipientOf(request);
  const commitment = await attestationNonce(settings.signer.keyset.iss, nonce, recipient);
  try {
    const attestation = await verifyAttestation(
      settings.attestationIssuers,
      credential,
      commitment,
      now(),
    );
    log.instance = attestation.id;
    return { instance: await openAttestedInstance(store, attestation), seal: attestation.seal };
  } catch (error) {
    // A confidential VM that stops its boot may have no console on which to say why.
    if (hasCode(error, "attestation-refused")) log.cause = error.message;
    throw error;
  }
}
