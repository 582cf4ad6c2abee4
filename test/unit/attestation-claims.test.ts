import { expect, test, vi } from "vitest";
import { ruleFault } from "../../shared/attestation/jwt/rules.ts";
import { verifyAttestation } from "../../shared/attestation/verify.ts";
import { EVIDENCE, IMAGE, OTHER_IMAGE } from "../support/attestation.ts";
import { ISOLATION, maa, NONCE, parse, top, verify } from "../support/attestation-services.ts";

const set = (pick, fields) => (claims) => Object.assign(pick(claims), fields);
const evidence = (fields) => set((it) => it.submods.cpu0[EVIDENCE], fields);
const azureTdx = (debug) =>
  set((it) => it[ISOLATION], {
    "x-ms-attestation-type": "tdxvm",
    "x-ms-sevsnpvm-is-debuggable": undefined,
    tdx_td_attributes_debug: debug,
  });
const trusteeTdx = (debug) => evidence({ snp: undefined, tdx: { td_attributes: { debug } } });

test.each([
  ["maa", "TDX", azureTdx(false)],
  ["trustee", "TDX", trusteeTdx(false)],
  ["confidential-space", "a list of nonces", top({ eat_nonce: ["another nonce", NONCE] })],
])("%s accepts %s", async (preset, _, edit) =>
  expect((await verify(preset, { edit })).issuer.name).toBe(preset),
);

test.each([
  ["maa", "a Trusted Launch VM", top({ [ISOLATION]: undefined }), "lacks the claim"],
  ["maa", "debuggable TDX", azureTdx(true), "tdx_td_attributes_debug"],
  ["maa", "a VM that does not say if it is debuggable", azureTdx(undefined), "lacks the claim"],
  ["maa", "no Secure Boot", top({ secureboot: false }), "/secureboot"],
  ["maa", "a token with no iat", top({ iat: undefined }), "iat"],
  ["maa", "a token from the future", top({ iat: 2 ** 33 }), "iat"],
  ["maa", "an expired token", top({ exp: 1 }), "stale"],
  [
    "maa",
    "an id that is a path",
    top({ "x-ms-azurevm-vmid": "../channels/stable" }),
    "no instance id",
  ],
  ["confidential-space", "a Shielded VM", top({ hwmodel: "GCP_SHIELDED_VM" }), "/hwmodel"],
  ["confidential-space", "another audience", top({ aud: "https://sts.googleapis.com" }), "aud"],
  [
    "confidential-space",
    "another command",
    set((it) => it.submods.container, { cmd_override: ["sh"] }),
    "cmd_override",
  ],
  [
    "confidential-space",
    "a rounded id",
    set((it) => it.submods.gce, { instance_id: 2 ** 60 }),
    "no instance id",
  ],
  [
    "trustee",
    "a failed appraisal",
    set((it) => it.submods.cpu0, { "ear.status": "contraindicated" }),
    "ear.status",
  ],
  [
    "trustee",
    "the sample attester",
    evidence({ snp: undefined, sample: { debug: false } }),
    "lacks the claim",
  ],
  ["trustee", "debuggable TDX", trusteeTdx(true), "td_attributes/debug"],
])("%s refuses %s", (preset, _, edit, reason) =>
  expect(verify(preset, { edit })).rejects.toThrow(reason),
);

test.each(["none", "HS256"])(
  "the algorithm %s is refused before any key is looked for",
  async (alg) => {
    const download = vi.fn();
    const parts = [{ alg }, { iss: maa.entry.iss }].map((it) =>
      Buffer.from(JSON.stringify(it)).toString("base64url"),
    );
    const attempt = verifyAttestation(
      await parse([maa.entry], download),
      `${parts.join(".")}.`,
      NONCE,
      Date.now(),
    );
    await expect(attempt).rejects.toThrow("algorithm");
    expect(download).not.toHaveBeenCalled();
  },
);

test("an issuer's own rules and pins add to its preset's", async () => {
  const own = { rules: [{ claim: "/x-ms-ver", equals: "1.0" }], measurement: { pcr4: IMAGE } };
  expect((await verify("maa", {}, own)).issuer.name).toBe("maa");
  await expect(verify("maa", { edit: top({ "x-ms-ver": "2.0" }) }, own)).rejects.toThrow(
    "x-ms-ver",
  );
  await expect(verify("maa", { edit: top({ secureboot: false }) }, own)).rejects.toThrow(
    "secureboot",
  );
  await expect(verify("maa", { image: OTHER_IMAGE }, own)).rejects.toThrow("not pinned");
});

test.each([
  [{ claim: "/a~1b/~0", equals: 1 }, true],
  [{ claim: "/list/1", equals: "y" }, true],
  [{ claim: "/list/length", equals: 2 }, false],
  [{ claim: "/constructor/name", equals: "Object" }, false],
  [{ claim: "/word", contains: "STABLE" }, false],
  [{ claim: "/off", equals: "false" }, false],
  [{ claim: ["/off", "/on"], equals: false }, false],
])("the rule %j holds: %s", (rule, holds) => {
  const claims = { "a/b": { "~": 1 }, list: ["x", "y"], word: "UNSTABLE", off: false, on: true };
  expect(ruleFault(claims, rule) === undefined).toBe(holds);
});
