import { BootsealClient } from "../../functions/client/client.ts";
import { baseOf, HEADER_VALUE } from "../../functions/client/transport.ts";
import { type BootsealError, wrongCall } from "../../shared/errors.ts";
import type { InstanceView } from "../../shared/instances/view.ts";
import { say } from "./output.ts";

const TIMEOUT_MS = 300_000;

let hasSaidIndexing = false;

export function brokerUrl(): string {
  const url = URL.parse(process.env.BOOTSEAL_URL?.trim() ?? "");
  if (url && /^https?:$/.test(url.protocol)) return baseOf(url);
  throw wrongCall("set BOOTSEAL_URL to the broker's URL, such as http://127.0.0.1:8080");
}

/** Returns a client for the broker and the token that the environment names. */
export function api(): BootsealClient {
  const url = brokerUrl();
  const token = process.env.BOOTSEAL_TOKEN?.trim() ?? "";
  if (!HEADER_VALUE.test(token)) throw wrongCall("set BOOTSEAL_TOKEN to an API token");
  return new BootsealClient({ url, token, timeoutMs: TIMEOUT_MS, onRetry: sayIfIndexing });
}

/** Commands print an instance as the broker sent it, without the ETag that the client adds. */
export function asSent({ etag: _, ...view }: InstanceView & { etag?: string }): InstanceView {
  return view;
}

function sayIfIndexing({ code }: BootsealError): void {
  if (code !== "indexing" || hasSaidIndexing) return;
  say("The broker is indexing its instances, which it does only once...");
  hasSaidIndexing = true;
}
