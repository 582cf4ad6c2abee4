// These tests give the agent an /etc of their own, in a mount namespace.
import { createSocket } from "node:dgram";
import { readFile } from "node:fs/promises";
import { rootCertificates } from "node:tls";
import { afterAll, describe, expect, test } from "vitest";
import { CA_STORES } from "../../infra/guest/route.ts";
import { folderOf } from "../support/catalog.ts";
import { setUpFetching } from "../support/guest-fetch.ts";
import { createCertificate, startProxy } from "../support/guest-proxy.ts";
import { AGENTS, run, withMounts } from "../support/process.ts";
import { createChain } from "./support/authorities.ts";

const NAME = "boot.example.test";
const { broker, createGuest } = await setUpFetching();
const [certificate, other] = [await createCertificate(NAME), await createCertificate(NAME)];
const secure = await startProxy(broker, certificate);

// This DNS server gives every name the address 127.0.0.1, and none for IPv6.
const dns = createSocket("udp4", (query, { port, address }) => {
  const end = query.indexOf(0, 12) + 5;
  const isAddress = query.readUInt16BE(end - 4) === 1;
  const head = Buffer.from(`81800001000${Number(isAddress)}00000000`, "hex");
  const answer = Buffer.from(isAddress ? "c00c000100010000003c00047f000001" : "", "hex");
  dns.send([query.subarray(0, 2), head, query.subarray(12, end), answer], port, address);
}).bind(53, "127.0.0.1");
afterAll(() => Promise.all([dns.close(), secure.stop()]));

describe.each(Object.entries(AGENTS))("the %s agent finds the broker by DNS, and", (_, agent) => {
  async function fetchWith(store, content, { args = [], name = NAME } = {}) {
    const root = await folderOf({ "/etc/resolv.conf": "nameserver 127.0.0.1\n", [store]: content });
    const guest = await createGuest();
    const call = guest.call(args, `https://${name}:${secure.port}`);
    return run(
      [...withMounts(`mount --bind "${root}/etc" /etc`), ...agent, ...call],
      guest.options,
    );
  }

  async function expectRefusal(content, { args = [], name = NAME } = {}) {
    // The agent tries again until its deadline.
    const options = { args: ["--deadline", "3", ...args], name };
    expect(await fetchWith(CA_STORES[0], content, options)).toMatchObject({
      code: 3,
      stderr: expect.stringMatching(/certificate|altnames/),
    });
  }

  test.each(CA_STORES)("trusts a CA among the public ones in %s", async (store) => {
    const content = [...rootCertificates, certificate.cert].join("\n");
    expect(await fetchWith(store, content)).toMatchObject({ code: 0 });
  });

  test("passes over a CA in the store that it cannot read", async () => {
    const edwards = await readFile((await createChain({ root: { key: "ed25519" } })).ca, "utf8");
    const content = [rootCertificates[0], edwards, certificate.cert].join("\n");
    expect(await fetchWith(CA_STORES[0], content)).toMatchObject({ code: 0 });
  });

  test("refuses a CA that the store lacks", async () => {
    await expectRefusal(other.cert);
  });

  test("refuses a certificate for another name", async () => {
    const name = "other.example.test";
    await expectRefusal(certificate.cert, { name });
  });

  test("with --ca, leaves the store out", async () => {
    const args = ["--ca", other.ca];
    await expectRefusal(certificate.cert, { args });
  });
});
