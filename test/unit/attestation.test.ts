import { setImmediate } from "node:timers/promises";
import { afterEach, describe, expect, test, vi } from "vitest";
import { openSqliteStore } from "../../functions/hosts/node/sqlite-store.ts";
import { ruleFault } from "../../shared/attestation/jwt/rules.ts";
import { measurementFault, pinningFault } from "../../shared/attestation/measurement.ts";
import { parseIssuers } from "../../shared/attestation/setting.ts";
import { verifyAttestation } from "../../shared/attestation/verify.ts";
import { attestationFault, openAttestedInstance } from "../../shared/instances/attested.ts";
import { saveInstance } from "../../shared/instances/storage/write.ts";
import {
  createIssuer,
  EVIDENCE,
  IMAGE,
  longDigest,
  OTHER_IMAGE,
  SHAPES,
} from "../support/attestation.ts";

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
  return verifyAttestation(
    issuers,
    await sign(SHAPES[preset].newId(), NONCE, options),
    NONCE,
    Date.now(),
  );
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

test("a record that relied on its issuer's pin is not served once that pin is gone", async () => {
  const attestation = await verify("maa", {}, { measurement: { pcr4: IMAGE } });
  const instance = {
    id: attestation.id,
    record: { delivery: "attested", attestation: { issuer: "maa" }, selector: {} },
    parts: {},
    seed: { revision: "0", selector: {} },
  };
  await using store = openSqliteStore(":memory:");
  await saveInstance({ store, now: Date.now }, instance, undefined);
  expect(await openAttestedInstance(store, attestation)).toEqual(instance);
  const unpinned = { ...attestation, issuer: { ...attestation.issuer, measurement: {} } };
  await expect(openAttestedInstance(store, unpinned)).rejects.toThrow("must pin the image");
});

test("a pin may be hex or base64, or a list; on TDX the firmware alone does not pin an image", async () => {
  const [azure, coco] = await parse([maa.entry, { ...trustee.entry, jwks: trustee.jwks }]);
  const { measurements } = await verify("maa");
  for (const pcr4 of [
    `0x${IMAGE.toUpperCase()}`,
    Buffer.from(IMAGE, "hex").toString("base64"),
    [OTHER_IMAGE, IMAGE],
  ])
    expect(measurementFault(azure, { pcr4 }, measurements)).toBeUndefined();
  expect(measurementFault(azure, { pcr7: IMAGE }, measurements)).toContain("lacks");
  expect(pinningFault(coco, { mr_td: IMAGE })).toContain("mr_td and rtmr_1 and rtmr_2");
  expect(
    pinningFault({ ...coco, measurement: { mr_td: IMAGE } }, { rtmr_1: IMAGE, rtmr_2: IMAGE }),
  ).toBeUndefined();
});

describe("a pin that can never match", () => {
  const LONG = longDigest(IMAGE);
  const issuerWith = async (preset, fields) =>
    parse([{ ...signers[preset].entry, jwks: signers[preset].jwks, ...fields }]);
  const register = async (preset, measurement, fields = {}) =>
    attestationFault(await issuerWith(preset, fields), SHAPES[preset].newId(), {
      delivery: "attested",
      attestation: { issuer: preset, measurement },
    })?.message;

  test.each([
    ...[8, 9, 12].map((it) => [
      "maa",
      { pcr4: IMAGE, [`pcr${it}`]: IMAGE },
      `no measurement "pcr${it}"`,
    ]),
    ["maa", { pcr4: IMAGE.slice(0, 40) }, "pcr4 must be a SHA-256 digest"],
    ["maa", { pcr4: [IMAGE, LONG] }, "can never match"],
    ["confidential-space", { image_digest: IMAGE }, 'must be "sha256:"'],
    ["trustee", { measurement: IMAGE }, "must be 96 hex digits"],
    ["trustee", { measurement: LONG, rtmr_3: LONG }, "mix SEV-SNP and TDX"],
  ])("is refused in the setting and in a record: %s %j", async (preset, measurement, reason) => {
    await expect(issuerWith(preset, { measurement })).rejects.toThrow(reason);
    expect(await register(preset, measurement)).toContain(reason);
  });

  test("is refused in a record that its issuer's pins rule out", async () => {
    const pinned = { measurement: { pcr4: Buffer.from(IMAGE, "hex").toString("base64") } };
    expect(await register("maa", { pcr4: OTHER_IMAGE }, pinned)).toContain(
      "pins pcr4 to other values",
    );
    expect(
      await register("maa", { pcr4: [OTHER_IMAGE, `0x${IMAGE.toUpperCase()}`] }, pinned),
    ).toBeUndefined();
    const tdx = { measurement: { mr_td: LONG } };
    expect(await register("trustee", { measurement: LONG }, tdx)).toContain("mix");
    expect(await register("trustee", { rtmr_1: LONG, rtmr_2: LONG }, tdx)).toBeUndefined();
  });

  test("does not include a further PCR that the operator's own client quotes", async () => {
    const own = { measurementClaims: { pcr11: "/x-ms-azurevm-attested-pcr-values/pcr11" } };
    expect(await register("maa", { pcr4: IMAGE, pcr11: IMAGE }, own)).toBeUndefined();
    expect(await register("maa", { pcr11: IMAGE }, own)).toContain("must pin the image, by pcr4");
    await expect(verify("maa", {}, { ...own, measurement: { pcr11: IMAGE } })).rejects.toThrow(
      "lacks",
    );
  });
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
    expect((await verifyAttestation(await parse([custom]), jwt, NONCE, Date.now())).id).toBe(
      "Web-1",
    );
  });

  const entryOf = (kind) =>
    kind === "custom" ? custom : { ...signers[kind].entry, jwks: signers[kind].jwks };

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
      await expect(parse([{ ...entryOf(kind), ...fields }])).rejects.toThrow(reason);
  });

  test.each([
    ["custom", "/runtime-version"],
    ["maa", `/${ISOLATION}/x-ms-runtime/vm-configuration/console-enabled`],
    ["confidential-space", "/submods/container/env_override"],
    ["trustee", "/submods/gpu0/ear.status"],
  ])("with %s, a rule may rest on %s", async (kind, claim) =>
    expect(await parse([{ ...entryOf(kind), rules: [{ claim, empty: true }] }])).toHaveLength(1),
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
});

describe("keys from a URL", () => {
  const start = Date.now();
  const accepted = { id: "id" };
  const unavailable = { code: "issuer-unavailable" };
  const refused = { code: "attestation-refused" };

  /**
   * `present` gives the attestation or the error, for a token that arrives so many milliseconds in.
   */
  async function remoteKeys(first = maa) {
    const download = vi.fn(async () => JSON.stringify(first.jwks));
    const entry = { ...first.entry, jwksUrl: "https://keys.example.com/", maxAgeSeconds: 3600 };
    const issuers = await parse([entry], download);
    const present = async (signer, at) =>
      verifyAttestation(issuers, await signer.sign("id", NONCE), NONCE, start + at).catch(
        (error) => error,
      );
    return { download, present };
  }

  /** Each request that waits for a download sets one timer. */
  async function untilWaiting(requests) {
    while (vi.getTimerCount() < requests) await setImmediate();
  }

  test("MAA's keys are looked for under its iss", async () => {
    const download = vi.fn(async () => JSON.stringify(maa.jwks));
    await verifyAttestation(
      await parse([maa.entry], download),
      await maa.sign("id", NONCE),
      NONCE,
      start,
    );
    expect(download.mock.calls.map(([url]) => url)).toEqual([`${maa.entry.iss}/certs`]);
  });

  test.each([
    ["a new kid", "maa", { kid: "key-2" }],
    ["the old kid", "maa", {}],
    ["no kid", "trustee", {}],
  ])(
    "a rotated key with %s is never refused, and the withdrawn one is",
    async (_, preset, options) => {
      const [old, rotated] = [signers[preset], await createIssuer(preset, options)];
      const { present, download } = await remoteKeys(old);
      expect(await present(old, 0)).toMatchObject(accepted);
      download.mockResolvedValue(JSON.stringify(rotated.jwks));
      for (const at of [1, 29_999]) expect(await present(rotated, at)).toMatchObject(unavailable);
      expect(await present(rotated, 30_000)).toMatchObject(accepted);
      expect(await present(old, 60_000)).toMatchObject(refused);
      expect(download).toHaveBeenCalledTimes(3);
    },
  );

  test("forged tokens cost one download in 30 seconds, and do not disturb honest ones", async () => {
    const forger = await createIssuer("trustee");
    const { present, download } = await remoteKeys(trustee);
    for (let at = 0; at < 90_000; at += 3000) {
      expect(await present(forger, at)).toMatchObject(at % 30_000 === 0 ? refused : unavailable);
      expect(await present(trustee, at)).toMatchObject(accepted);
    }
    expect(download).toHaveBeenCalledTimes(3);
  });

  test("a download that began before a rotation does not refuse the new key", async () => {
    const { present, download } = await remoteKeys(trustee);
    const answer = Promise.withResolvers();
    download.mockReturnValueOnce(answer.promise);
    const rotated = await createIssuer("trustee");
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
    const first = present(trustee, 0);
    await untilWaiting(1);
    const second = present(rotated, 1000);
    await untilWaiting(2);
    answer.resolve(JSON.stringify(trustee.jwks));
    expect([await first, await second]).toMatchObject([accepted, unavailable]);
  });

  test("cached keys serve through a ten-minute outage, with one retry every five seconds", async () => {
    const { present, download } = await remoteKeys();
    await present(maa, 0);
    download.mockResolvedValue("<html>");
    expect(await present(maa, 599_000)).toMatchObject(accepted);
    for (const at of [600_000, 601_000, 604_999])
      expect(await present(maa, at)).toMatchObject(unavailable);
    download.mockResolvedValue(JSON.stringify(maa.jwks));
    expect(await present(maa, 605_000)).toMatchObject(accepted);
    expect(download).toHaveBeenCalledTimes(3);
  });

  test("a download that ends with its request does not leave other requests waiting for ever", async () => {
    const { present, download } = await remoteKeys();
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
    download.mockReturnValueOnce(new Promise(() => {}));
    const waiting = Promise.all([present(maa, 0), present(maa, 1)]);
    await untilWaiting(2);
    await vi.advanceTimersByTimeAsync(4000);
    expect(await waiting).toMatchObject([unavailable, unavailable]);
    expect(await present(maa, 5000)).toMatchObject(accepted);
  });
});
