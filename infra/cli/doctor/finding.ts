import { BootsealError, type ErrorCode, failed, messageOf } from "../../../shared/errors.ts";

export interface Finding {
  check: string;
  status: "ok" | "warning" | "failure";
  detail: string;
  /** What to do about a warning or a failure. */
  fix?: string;
}

export type Verdict = Omit<Finding, "check">;

export const ok = (detail: string): Verdict => ({ status: "ok", detail });
export const warning = (detail: string, fix: string): Verdict => ({
  status: "warning",
  detail,
  fix,
});
export const failure = (detail: string, fix: string): Verdict => ({
  status: "failure",
  detail,
  fix,
});

const OTHER_KEYS =
  "give this broker's own trust.json, or apply the settings from that file's key folder";
const REWRITTEN_REPLY = "exempt this host from whatever rewrites or caches its replies on the way";
const READ_TOKEN =
  "set BOOTSEAL_TOKEN to a token with the read scope; bootseal keys token makes one";

const FIXES: Partial<Record<ErrorCode, string>> = {
  unreachable:
    "check BOOTSEAL_URL, its DNS name and its certificate, and that the broker is running",
  misconfigured: "correct that setting, and deploy again",
  "nothing-published": "run bootseal publish",
  "unknown-channel": "correct --channel, or publish to that channel",
  "store-unavailable":
    "check that the bucket, container or file exists, and that the broker may use it",
  "store-damaged":
    "publish the catalog again, or restore with bootseal import --replace --revive channels/NAME",
  "keyset-expired": "run bootseal keys renew, and apply the settings",
  "keyset-outdated": "apply the newest settings in keys/broker to this broker",
  "foreign-root": OTHER_KEYS,
  "wrong-keyset-issuer": OTHER_KEYS,
  "wrong-issuer": OTHER_KEYS,
  "malformed-reply": REWRITTEN_REPLY,
  "bad-signature": REWRITTEN_REPLY,
  "wrong-selector": REWRITTEN_REPLY,
  "wrong-nonce": REWRITTEN_REPLY,
  "api-closed": "apply BOOTSEAL_API_TOKENS from keys/broker",
  unauthenticated: `${READ_TOKEN}, which works once the settings are applied`,
  "missing-scope": READ_TOKEN,
};

/** Returns an error that carries its own fix, which `examine` reports. */
export function errorWithFix(detail: string, fix: string): BootsealError {
  return failed(detail, { faults: [{ field: "fix", message: fix }] });
}

/** Runs one check, so that its failure does not stop the others. */
export async function examine(
  check: string,
  run: () => Verdict | Promise<Verdict>,
): Promise<Finding> {
  try {
    return { check, ...(await run()) };
  } catch (error) {
    const known =
      error instanceof BootsealError
        ? (FIXES[error.code] ?? error.faults.find(({ field }) => field === "fix")?.message)
        : undefined;
    return {
      check,
      ...failure(messageOf(error), known ?? "look for this request in the broker's log"),
    };
  }
}
