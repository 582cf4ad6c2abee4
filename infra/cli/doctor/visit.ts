import { version } from "../../../package.json";
import { readUpTo } from "../../../shared/bytes.ts";
import { BootsealError, messageOf, quoted } from "../../../shared/errors.ts";
import { limits } from "../../../shared/limits.ts";
import { problemIn } from "../../../shared/problem.ts";
import { brokerUrl } from "../api-client.ts";
import { errorWithFix } from "./finding.ts";

interface Client {
  name: string;
  userAgent: string;
  /** The content encodings that it asks for, and can undo. */
  encodings: string[];
}

export const CLOUD_INIT: Client = {
  name: "cloud-init",
  userAgent: "Cloud-Init/25.1",
  encodings: ["gzip", "deflate"],
};
export const IGNITION: Client = {
  name: "Ignition",
  userAgent: "Ignition/2.20.0",
  encodings: ["identity"],
};
export const AGENT: Client = {
  name: "bootseal-guest",
  userAgent: `bootseal-guest/${version}`,
  encodings: ["identity"],
};

const TIMEOUT_MS = 30_000;
const BLOCKING_STATUSES = [401, 403, 406, 429];

/** Sends a request with a client's own headers, and throws on whatever would stop that client. */
export async function visit(client: Client, path: string, body?: string): Promise<string> {
  const response = await fetch(brokerUrl() + path, {
    ...(body && { method: "POST", body }),
    headers: { "user-agent": client.userAgent, "accept-encoding": client.encodings.join(", ") },
    redirect: "manual",
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).catch(throwUnreachable);
  const bytes = response.body
    ? await readUpTo(response.body, limits.replyBytes).catch(throwUnreachable)
    : undefined;
  const text = new TextDecoder().decode(bytes);
  const problem = response.ok ? undefined : problemIn(text);
  if (problem) throw problem;
  checkDelivery(client, response);
  return text;
}

export function throwUnreachable(error: Error): never {
  const reason = messageOf(error.cause ?? error);
  throw new BootsealError("unreachable", `cannot reach ${brokerUrl()}: ${reason}`);
}

function checkDelivery({ name, encodings }: Client, { status, headers }: Response): void {
  if (status >= 300 && status < 400) {
    throw errorWithFix(
      `${name} is redirected to ${quoted(headers.get("location") ?? "")}`,
      "give guests, and BOOTSEAL_URL, the final URL, or remove the redirect: bootseal-guest follows none",
    );
  }
  const isPage = status === 200 && headers.get("content-type")?.includes("html");
  if (isPage || headers.has("cf-mitigated") || BLOCKING_STATUSES.includes(status)) {
    throw errorWithFix(
      `${name} gets ${isPage ? "a web page" : status} from something other than the broker`,
      "check BOOTSEAL_URL, and turn off bot checks, sign-in and rate limits for this host; " +
        "on Cloudflare, Browser Integrity Check and Bot Fight Mode",
    );
  }
  if (status !== 200) {
    throw errorWithFix(
      `${name} gets ${status} from something other than the broker`,
      "check BOOTSEAL_URL, that the broker's code is deployed, and that a proxy passes on every path",
    );
  }
  const encoding = headers.get("content-encoding")?.toLowerCase() ?? "identity";
  if (encoding !== "identity" && !encodings.includes(encoding)) {
    throw errorWithFix(
      `${name} gets ${quoted(encoding)} compression, which it did not ask for and cannot undo`,
      "turn off compression for this host, or have the proxy obey Cache-Control: no-transform",
    );
  }
  if (Number(headers.get("age")) > 0 || !headers.get("cache-control")?.includes("no-store")) {
    throw errorWithFix(
      `${name} gets a reply that a cache may keep, so it would outlive a rollback`,
      "turn off caching for this host, and leave the broker's Cache-Control as it is",
    );
  }
}
