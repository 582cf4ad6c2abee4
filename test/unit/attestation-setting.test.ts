import { expect, test } from "vitest";
import { verifyAttestation } from "../../shared/attestation/verify.ts";
import { EVIDENCE, IMAGE } from "../support/attestation.ts";
import {
  entryOf,
  ISOLATION,
  maa,
  NONCE,
  parse,
  top,
  trustee,
} from "../support/attestation-services.ts";

const custom = {
  name: "own",
  iss: trustee.entry.iss,
  algorithms: ["ES256"],
  jwks: trustee.jwks,
  id: { claim: "/vm" },
  nonce: { claim: "/runtime/nonce" },
  rules: [{ claim: "/debug", equals: false }],
  measurementClaims: { image: "/image" },
};

test("an issuer needs no preset", async () => {
  const jwt = await trustee.sign("", "", {
    edit: top({ vm: "Web-1", runtime: { nonce: NONCE }, debug: false }),
  });
  expect((await verifyAttestation(await parse([custom]), jwt, NONCE, Date.now())).id).toBe("Web-1");
});

const entryFor = (kind) => (kind === "custom" ? custom : entryOf(kind));

test.each([
  ["custom", "/runtime/nonce"],
  ["custom", "/runtime/debug"],
  ["custom", "/runtime"],
  ["maa", "/x-ms-runtime/client-payload/role"],
  ["maa", "/x-ms-runtime/keys/0/kid"],
  ["maa", "/x-ms-azurevm-osdistro"],
  ["maa", `/${ISOLATION}/x-ms-runtime/user-data`],
  ["maa", `/${ISOLATION}`],
  ["confidential-space", "/eat_nonce/1"],
  ["confidential-space", "/aud"],
  ["trustee", `/submods/cpu0/${EVIDENCE}/runtime_data_claims/role`],
  ["trustee", `/submods/gpu0/${EVIDENCE}/runtime_data_claims/role`],
  ["trustee", `/submods/cpu0/${EVIDENCE}/tdx/quote/body/report_data`],
  ["trustee", "/submods"],
])("with %s, neither a rule nor a measurement may rest on %s", async (kind, claim) => {
  const reason = `${claim} proves nothing, since the guest may write`;
  for (const fields of [
    { rules: [{ claim, empty: true }] },
    { rules: [{ claim: ["/debug", claim], equals: false }] },
    { measurementClaims: { own: claim } },
  ])
    await expect(parse([{ ...entryFor(kind), ...fields }])).rejects.toThrow(reason);
});

test.each([
  ["custom", "/runtime-version"],
  ["maa", `/${ISOLATION}/x-ms-runtime/vm-configuration/console-enabled`],
  ["confidential-space", "/submods/container/env_override"],
  ["trustee", "/submods/gpu0/ear.status"],
])("with %s, a rule may rest on %s", async (kind, claim) =>
  expect(await parse([{ ...entryFor(kind), rules: [{ claim, empty: true }] }])).toHaveLength(1),
);

test.each([
  [maa.entry, "must be a list"],
  [[{ ...maa.entry, maxAge: 5 }], 'unknown field "maxAge"'],
  [[{ name: "a", preset: "maa" }], 'issuer "a": it needs iss'],
  [[{ name: "a", preset: "confidential-space" }], "needs audience"],
  [[trustee.entry], "needs jwks or jwksUrl"],
  [[{ ...maa.entry, iss: `${maa.entry.iss}/` }], "final slash"],
  [[{ ...maa.entry, jwksUrl: "http://keys.example.com/certs" }], "https"],
  [[{ ...maa.entry, jwks: trustee.jwks }], "no public key for RS256"],
  [[{ ...maa.entry, id: { claim: "/sub" } }], "belongs to the preset"],
  [[{ ...maa.entry, measurementClaims: { pcr4: "/sub" } }], "pcr4 belongs to the preset"],
  [[{ ...maa.entry, measurement: { pcr44: IMAGE } }], 'no measurement "pcr44"'],
  [[maa.entry, { ...maa.entry, name: "twin" }], "two issuers have the iss"],
  [[{ ...custom, algorithms: ["HS256"] }], "must be one of"],
  [[{ ...custom, jwks: { keys: [{ ...trustee.publicJwk, d: "secret" }] } }], "secret key"],
  [[{ ...custom, id: { claim: "/runtime/vm" } }], "the guest may write"],
  [[{ ...custom, rules: [] }], "needs rules"],
  [[{ ...custom, rules: [{ claim: "/debug" }] }], "needs one of"],
])("fault %# is named", (entries, reason) => expect(parse(entries)).rejects.toThrow(reason));
