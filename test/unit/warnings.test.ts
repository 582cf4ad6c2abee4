import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { toParts } from "../../shared/instances/parts.ts";
import { warningsOf } from "../../shared/instances/warnings.ts";
import { UNREADABLE_ENCODINGS } from "../support/encodings.ts";

function codesOf(
  selector,
  { userData = "", networkConfig, platform, ...fields } = {},
  seed = { layers: ["10-base"] },
) {
  const record = { delivery: "seed-url", selector, ...fields };
  const instance = { record, parts: toParts({ networkConfig, platform }), seed };
  return warningsOf(instance, userData.slice(0, 20)).map(({ code }) => code);
}
const withUserData = (content) => ({ userData: Buffer.from(content).toString("base64") });

test.each([
  [" Windows ", ["vendor-data-unread", "seed-url-unread"]],
  ["mswindows", ["vendor-data-unread", "seed-url-unread"]],
  ["FreeBSD", ["vendor-data-unread", "seed-url-unread"]],
  ["cirros", ["vendor-data-unread", "seed-url-unread"]],
  ["talos", ["vendor-data-unread"]],
  ["alpine", ["vendor-data-unread"]],
  ["flatcar", []],
  ["debian", []],
])("the os %j gets %j", (os, codes) => {
  expect(codesOf({ os })).toEqual(codes);
});

test.each(["token", "attested"])(
  "%s delivery is named for Flatcar, which cannot have the agent",
  (delivery) => {
    expect(codesOf({ os: "Flatcar" }, { delivery })).toEqual(["agent-unsupported"]);
    expect(codesOf({ os: "fedora", variant: "coreos" }, { delivery })).toEqual([]);
  },
);

test("unread vendor-data is named only if there is something in it to lose", () => {
  expect(codesOf({ os: "talos" }, {}, { layers: [] })).toEqual([]);
  for (const field of ["admin", "platform", "resourceDisk"])
    expect(codesOf({ os: "talos" }, { [field]: {} }, { layers: [] })).toEqual([
      "vendor-data-unread",
    ]);
});

test.each(Object.entries(UNREADABLE_ENCODINGS))("user-data in %s is named", (_, encode) => {
  for (const text of ["#cloud-config\n", "\r\n{}", "#!"])
    expect(codesOf({ os: "debian" }, withUserData(encode(text)))).toEqual(["user-data-encoding"]);
});

test.each(["", "#", "#cloud-config\n\ufeff", "é😀", gzipSync("#!/bin/sh\n"), Buffer.alloc(8)])(
  "other user-data is not: %#",
  (content) => {
    expect(codesOf({ os: "debian" }, withUserData(content))).toEqual([]);
  },
);

test.each(["", "{}", " \r\n\t{}", `${" ".repeat(20)}{}`])("%j may be for Ignition", (text) => {
  expect(codesOf({ os: "flatcar" }, withUserData(text))).toEqual([]);
});

test("what only cloud-init reads is named for an OS with Ignition", () => {
  const seed = { layers: [] };
  const fieldsWith = (text) => ({ ...withUserData(text), networkConfig: "version: 2\n" });
  for (const text of ["#cloud-config\n", "#!/bin/sh\n", "\n#cloud-config\n", "variant: fcos\n"]) {
    expect(codesOf({ os: "fedora", variant: "coreos" }, fieldsWith(text), seed)).toEqual([
      "network-config-unread",
      "user-data-not-ignition",
    ]);
    expect(codesOf({ os: "fedora" }, fieldsWith(text), seed)).toEqual([]);
  }
});
