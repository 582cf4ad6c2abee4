import { existsSync } from "node:fs";
import type { Liveness } from "../../../functions/routes/status.ts";
import type { Image } from "../../../shared/catalog/catalog.ts";
import { BootsealError, type ErrorCode } from "../../../shared/errors.ts";
import { isLoopback } from "../../../shared/loopback.ts";
import { renderIgnition } from "../../../shared/provisioners/ignition/render.ts";
import { type Query, toQuery } from "../../../shared/selector/selector.ts";
import { type ImageClaims, randomSecret } from "../../../shared/signing/claims.ts";
import { epochSeconds, formatTime, type Trust } from "../../../shared/signing/keyset.ts";
import { type Verified, type Voucher, verifyImageData } from "../../../shared/signing/verify.ts";
import { api, brokerUrl } from "../api-client.ts";
import type { KeyFolder } from "../keys/key-folder.ts";
import { counted, shortRevision } from "../output.ts";
import { examine, type Finding, failure, ok, type Verdict, warning } from "./finding.ts";
import { checkKeysApplied } from "./keys-applied.ts";
import { judgeSeedRefusal } from "./seed-refusal.ts";
import { AGENT, CLOUD_INIT, IGNITION, visit } from "./visit.ts";

/** What doctor checks the broker against. */
interface Target {
  trust: Trust;
  /** The folder that trust.json is in. In a git checkout, the secrets are missing from it. */
  keys: KeyFolder;
  channel: string;
  labels: Record<string, string>;
  /** The images to check. By default they are those of the revision that the channel serves. */
  images: Image[] | undefined;
}

const NOTICE_DAYS = 30;
const IMAGES_AT_ONCE = 8;
const ANY_IMAGE = { os: "linux" };

/**
 * Runs the checks in order. It stops early only if every later check would fail for the same
 * reason.
 */
export async function* runChecks(target: Target): AsyncGenerator<Finding> {
  const health = await examine("broker", checkHealth);
  yield health;
  if (health.status === "failure") return;
  yield await examine("transport", checkTransport);

  const probe = fetchSigned(target, ANY_IMAGE);
  const signature = await examine("signature", async () => describeChain(await probe));
  yield signature;
  if (signature.status === "ok") {
    const { voucher } = await probe;
    yield await examine("keyset", () => checkExpiry(voucher));
    if (existsSync(target.keys.secrets))
      yield await examine("key folder", () => checkKeysApplied(target.keys, voucher));
  }

  let { images } = target;
  yield await examine("store", async () => {
    if (!process.env.BOOTSEAL_TOKEN?.trim())
      return warning(
        "not read directly, for want of a token",
        "set BOOTSEAL_TOKEN to one with the read scope",
      );
    // This asks the management API, because guest routes hide an outage of the store, or the loss
    // of a revision: the broker keeps serving the one in its memory.
    const { revision } = await api().getChannel(target.channel, { verify: true });
    const stored = await api().getRevision(revision);
    images ??= stored.images;
    return ok(`${target.channel} points at ${shortRevision(revision)}`);
  });
  if (signature.status !== "ok") return;

  const clients = await checkClients(queryOf(target, ANY_IMAGE));
  yield* clients;
  if (!images?.length) {
    yield {
      check: "images",
      ...warning("none to check", "list them in images.yaml and publish, or give --catalog"),
    };
    return;
  }
  const comparePlain = clients.every(({ status }) => status === "ok");
  for (let start = 0; start < images.length; start += IMAGES_AT_ONCE) {
    const batch = images.slice(start, start + IMAGES_AT_ONCE);
    yield* batch.map((image) =>
      examine(`image ${image.name}`, () => checkImage(target, image, comparePlain)),
    );
  }
}

async function checkHealth(): Promise<Verdict> {
  const text = await visit(AGENT, "/healthz");
  const health = await Promise.try((): Liveness => JSON.parse(text)).catch(() => undefined);
  if (health?.keyset) return ok(`${brokerUrl()} answers as ${health.keyset.issuer}`);
  return failure(`${brokerUrl()} answers, but not as a broker does`, "check BOOTSEAL_URL");
}

function checkTransport(): Verdict {
  const url = new URL(brokerUrl());
  if (url.protocol === "https:") return ok("HTTPS, with a certificate that this machine trusts");
  if (isLoopback(url)) return ok("plain HTTP, on loopback");
  return warning(
    "plain HTTP, and stock guests have only TLS to rely on",
    "serve the broker over HTTPS",
  );
}

function describeChain({ voucher }: Verified<ImageClaims>): Verdict {
  return ok(`key ${voucher.kid}, in keyset ${voucher.keysetVersion}, under a root in trust.json`);
}

function checkExpiry(voucher: Voucher): Verdict {
  const days = (voucher.keysetExpires - epochSeconds()) / 86_400;
  const detail = `${counted(Math.floor(days), "day")} left, until ${formatTime(voucher.keysetExpires)}`;
  return days > NOTICE_DAYS
    ? ok(detail)
    : failure(
        detail,
        "run bootseal keys renew, and apply the settings; if it was issued for too short a time, add --days",
      );
}

function checkClients(query: Query): Promise<Finding[]> {
  const search = new URLSearchParams(query);
  const unhindered = (): Verdict =>
    ok("no redirect, bot check, compression or cache is in its way");
  return Promise.all([
    examine("cloud-init", () => visit(CLOUD_INIT, `/vendor-data?${search}`).then(unhindered)),
    examine("Ignition", () => visit(IGNITION, `/ignition?${search}`).then(unhindered)),
    examine("seed URLs", () =>
      expectRefusal(visit(CLOUD_INIT, `/seed/doctor.${randomSecret()}/meta-data`), {
        "unknown-instance": () => ok("open to this machine"),
        "network-refused": judgeSeedRefusal,
      }),
    ),
    examine("instance data", () =>
      expectRefusal(visit(AGENT, "/instance-data", "{}"), {
        "invalid-request": () => ok("a POST reaches the broker"),
      }),
    ),
  ]);
}

/** Fails unless the broker refuses the request with one of the `expected` codes. */
async function expectRefusal(
  asked: Promise<string>,
  expected: Partial<Record<ErrorCode, (message: string) => Verdict | Promise<Verdict>>>,
): Promise<Verdict> {
  try {
    await asked;
    return failure(
      "a request with no valid credential got an answer",
      "find what answers in the broker's place",
    );
  } catch (error) {
    const verdict = error instanceof BootsealError && expected[error.code]?.(error.message);
    if (verdict) return verdict;
    throw error;
  }
}

async function checkImage(target: Target, image: Image, comparePlain: boolean): Promise<Verdict> {
  const { claims } = await fetchSigned(target, image);
  const search = new URLSearchParams(claims.selector);
  const isAltered =
    comparePlain &&
    ((await visit(CLOUD_INIT, `/vendor-data?${search}`)) !== claims["vendor-data"] ||
      (await visit(IGNITION, `/ignition?${search}`)) !== (await renderIgnition(claims.ignition)));
  if (isAltered) {
    return failure(
      "what a stock client gets differs from the signed reply",
      "if nothing was published just now, exempt this host from whatever rewrites its replies",
    );
  }
  if (claims.layers.length > 0) return ok(claims.layers.join(", "));
  return warning("no public layer matches it", "see why with bootseal explain");
}

async function fetchSigned(target: Target, image: Partial<Image>): Promise<Verified<ImageClaims>> {
  const [selector, nonce] = [queryOf(target, image), randomSecret()];
  const jws = await visit(AGENT, `/image-data?${new URLSearchParams({ ...selector, nonce })}`);
  return verifyImageData(jws, { trust: target.trust, selector, nonce });
}

function queryOf({ channel, labels }: Target, image: Partial<Image>): Query {
  return toQuery({ ...image, channel, labels });
}
