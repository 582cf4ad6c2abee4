import { afterEach, describe, expect, test, vi } from "vitest";
import { openSqliteStore } from "../../functions/node/sqlite-store.ts";
import { openAttestedInstance } from "../../shared/attestation/instance.ts";
import { parseIssuers } from "../../shared/attestation/issuer.ts";
import { measurementFault, pinningFault } from "../../shared/attestation/measurement.ts";
import { ruleFault } from "../../shared/attestation/rules.ts";
import { verifyAttestation } from "../../shared/attestation/verify.ts";
import { saveInstance } from "../../shared/store/instances.ts";
import { createIssuer, EVIDENCE, IMAGE, OTHER_IMAGE, SHAPES } from "../support/attestation.ts";

const NONCE = "n".repeat(43);
const ISOLATION = "x-ms-isolation-tee";
const signers = Object.fromEntries(
  await Promise.all(Object.keys(SHAPES).map(async (it) => [it, await createIssuer(it)])),
);
const { maa, trustee } = signers;
const parse = (entries, download = vi.fn()) => parseIssuers(JSON.stringify(entries), download);
const set = (pick, fields) => (claims) => Object.assign(pick(claims), fields);
const top = (fields) => set((it) => it, fields);
const evidence = (fields) => set((it) => it.submods.cpu0[EVIDENCE], fields);
const azureTdx = (debug) =>
  set((it) => it[ISOLATION], {
    "x-ms-attestation-type": "tdxvm",
    "x-ms-sevsnpvm-is-debuggable": undefined,
    tdx_td_attributes_debug: debug,
  });
const trusteeTdx = (debug) => evidence({ snp: undefined, tdx: { td_attributes: { debug } } });

async function verify(preset, options = {}, fields = {}) {
  const { entry, jwks, sign } = signers[preset];
  const issuers = await parse([{ ...entry, jwks, ...fields }]);
  return verifyAttestation(issuers, await sign(SHAPES[preset].newId(), NONCE, options), NONCE, Date.now());
}

afterEach(() => vi.useRealTimers());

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
  ["maa", "an id that is a path", top({ "x-ms-azurevm-vmid": "../channels/stable" }), "no instance id"],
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
])("%s refuses %s", (preset, _, edit, reason) => expect(verify(preset, { edit })).rejects.toThrow(reason));

test.each(["none", "HS256"])("the algorithm %s is refused before any key is looked for", async (alg) => {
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
});

test("an issuer's own rules and pins add to its preset's", async () => {
  const own = { rules: [{ claim: "/x-ms-azurevm-ostype", equals: "Linux" }], measurement: { pcr4: IMAGE } };
  expect((await verify("maa", {}, own)).issuer.name).toBe("maa");
  await expect(verify("maa", { edit: top({ "x-ms-azurevm-ostype": "Windows" }) }, own)).rejects.toThrow(
    "ostype",
  );
  await expect(verify("maa", { edit: top({ secureboot: false }) }, own)).rejects.toThrow("secureboot");
  await expect(verify("maa", { image: OTHER_IMAGE }, own)).rejects.toThrow("not pinned");
});

test("a record that relied on its issuer's pin is not served once that pin is gone", async () => {
  const attestation = await verify("maa", {}, { measurement: { pcr4: IMAGE } });
  const instance = { id: attestation.id, record: { delivery: "attested", attestation: { issuer: "maa" } } };
  using store = openSqliteStore(":memory:");
  await saveInstance(store, instance, undefined);
  expect(await openAttestedInstance(store, attestation)).toEqual(instance);
  const unpinned = { ...attestation, issuer: { ...attestation.issuer, measurement: {} } };
  await expect(openAttestedInstance(store, unpinned)).rejects.toThrow("must pin the image");
});

test("a pin may be hex or base64, or a list; on TDX the firmware alone does not pin an image", async () => {
  const [azure, coco] = await parse([maa.entry, { ...trustee.entry, jwks: trustee.jwks }]);
  const claims = SHAPES.maa.claims("id", NONCE, IMAGE);
  for (const pcr4 of [
    `0x${IMAGE.toUpperCase()}`,
    Buffer.from(IMAGE, "hex").toString("base64"),
    [OTHER_IMAGE, IMAGE],
  ])
    expect(measurementFault(azure, { pcr4 }, claims)).toBeUndefined();
  expect(measurementFault(azure, { pcr11: IMAGE }, claims)).toContain("lacks");
  expect(pinningFault(coco, { mr_td: IMAGE })).toContain("mr_td and rtmr_1 and rtmr_2");
  expect(
    pinningFault({ ...coco, measurement: { mr_td: IMAGE } }, { rtmr_1: IMAGE, rtmr_2: IMAGE }),
  ).toBeUndefined();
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

describe("the setting", () => {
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
    [[{ ...maa.entry, measurement: { pcr44: IMAGE } }], 'no measurement "pcr44"'],
    [[maa.entry, { ...maa.entry, name: "twin" }], "two issuers have the iss"],
    [[{ ...custom, algorithms: ["HS256"] }], "must be one of"],
    [[{ ...custom, jwks: { keys: [{ ...trustee.publicJwk, d: "secret" }] } }], "secret key"],
    [[{ ...custom, id: { claim: "/runtime/vm" } }], "the guest may write"],
    [[{ ...custom, rules: [] }], "needs rules"],
    [[{ ...custom, rules: [{ claim: "/debug" }] }], "needs one of"],
  ])("fault %# is named", (entries, reason) => expect(parse(entries)).rejects.toThrow(reason));
});

describe("keys from a URL", () => {
  const header = { alg: "RS256", kid: "key-1" };
  const listing = (kid) => JSON.stringify({ keys: [{ ...maa.publicJwk, kid }] });
  const unavailable = { code: "issuer-unavailable" };
  async function remoteKeys() {
    const download = vi.fn(async () => listing("key-1"));
    return { download, keys: (await parse([maa.entry], download))[0].keys };
  }

  test("a rotated key is found after one pause, and a withdrawn one is dropped", async () => {
    const { keys, download } = await remoteKeys();
    await keys.matching(header, 0);
    download.mockResolvedValue(listing("key-2"));
    const rotated = { ...header, kid: "key-2" };
    await expect(keys.matching(rotated, 29_000)).rejects.toMatchObject(unavailable);
    expect(await keys.matching(rotated, 30_000)).toHaveLength(1);
    expect(await keys.matching(header, 60_000)).toEqual([]);
    expect(download.mock.calls.map(([url]) => url)).toEqual(Array(3).fill(`${maa.entry.iss}/certs`));
  });

  test("held keys serve through ten minutes of outage, which is probed once in five seconds", async () => {
    const { keys, download } = await remoteKeys();
    await keys.matching(header, 0);
    download.mockResolvedValue("<html>");
    expect(await keys.matching(header, 599_000)).toHaveLength(1);
    for (const now of [600_000, 601_000, 604_999])
      await expect(keys.matching(header, now)).rejects.toMatchObject(unavailable);
    download.mockResolvedValue(listing("key-1"));
    expect(await keys.matching(header, 605_000)).toHaveLength(1);
    expect(download).toHaveBeenCalledTimes(3);
  });

  test("a download that dies with its request holds no other request for ever", async () => {
    const { keys, download } = await remoteKeys();
    vi.useFakeTimers();
    download.mockReturnValueOnce(new Promise(() => {}));
    const waiting = Promise.allSettled([keys.matching(header, 0), keys.matching(header, 1)]);
    await vi.advanceTimersByTimeAsync(4000);
    expect(await waiting).toMatchObject([{ reason: unavailable }, { reason: unavailable }]);
    expect(await keys.matching(header, 5000)).toHaveLength(1);
  });
});
