// An issuer's keys, as the broker downloads them from its jwksUrl.
import { setImmediate } from "node:timers/promises";
import { afterEach, expect, test, vi } from "vitest";
import { verifyAttestation } from "../../shared/attestation/verify.ts";
import { createIssuer } from "../support/attestation.ts";
import { maa, NONCE, parse, signers, trustee } from "../support/attestation-services.ts";

const start = Date.now();
const accepted = { id: "id" };
const unavailable = { code: "issuer-unavailable" };
const refused = { code: "attestation-refused" };

afterEach(() => vi.useRealTimers());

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
