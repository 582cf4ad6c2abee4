import { describe, expect, test } from "vitest";
import { openSqliteStore } from "../../functions/hosts/node/sqlite-store.ts";
import { measurementFault, pinningFault } from "../../shared/attestation/measurement.ts";
import { attestationFault, openAttestedInstance } from "../../shared/instances/attested.ts";
import { saveInstance } from "../../shared/instances/storage/write.ts";
import { IMAGE, longDigest, OTHER_IMAGE, SHAPES } from "../support/attestation.ts";
import { entryOf, maa, parse, verify } from "../support/attestation-services.ts";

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
  const [azure, coco] = await parse([maa.entry, entryOf("trustee")]);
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
  const issuerWith = async (preset, fields) => parse([{ ...entryOf(preset), ...fields }]);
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
