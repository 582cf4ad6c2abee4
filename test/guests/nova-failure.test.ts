import { describe, expect, test } from "vitest";
import { startStandIn } from "../support/server.ts";
import { createJail, openStack, RELEASES } from "./support/cloud-init.ts";

const VENDOR_DATA = "/openstack/2018-08-27/vendor_data2.json";
const RETRIES = 1;

/**
 * Boots from a stand-in for Nova's metadata service, which gives `vendorData` for the broker's
 * part. Returns how many times cloud-init asked for that part.
 */
async function bootWith(release, vendorData) {
  const replies = {
    "/openstack": "2018-08-27\nlatest",
    "/openstack/2018-08-27/meta_data.json": JSON.stringify({ uuid: "server-1" }),
    [VENDOR_DATA]: vendorData,
  };
  await using nova = await startStandIn(({ url }) => replies[url] ?? { status: 404 });
  const cloudCfg = openStack(nova.url);
  cloudCfg.datasource.OpenStack.retries = RETRIES;
  const { instanceId, errors, warnings, cloudConfig } = await (
    await createJail({ release, cloudCfg })
  ).boot();
  // The jail has no network interface, which gives warnings of its own.
  const complaints = warnings.filter((it) => /vendor|500/i.test(it));
  expect([instanceId, errors, complaints, cloudConfig]).toEqual(["server-1", [], [], {}]);
  return nova.requests.filter(({ url }) => url === VENDOR_DATA).length;
}

// These tests confirm the table of failures in docs/openstack.md.
describe.each(RELEASES)(
  "when the broker fails, cloud-init of Debian %s boots without a complaint",
  (release) => {
    test("on the 500 that Nova gives if failures are fatal, which only the newer one retries", async () =>
      expect(await bootWith(release, { status: 500 })).toBe(
        release === "bookworm" ? 1 : 1 + RETRIES,
      ));

    test("on the empty object that Nova gives otherwise", async () =>
      expect(await bootWith(release, JSON.stringify({ static: {}, "cloud-init": {} }))).toBe(1));
  },
);
