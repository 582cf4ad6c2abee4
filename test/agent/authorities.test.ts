import { readdir, readFile } from "node:fs/promises";
import { expect, test } from "vitest";
import { whyNativeCannotTrust } from "../../infra/cli/image/native-ca.ts";
import { readCertificates } from "../../infra/guest/settings.ts";
import { folderOf } from "../support/catalog.ts";
import { setUpFetching } from "../support/guest-fetch.ts";
import { addSystem, CLOUD_INIT } from "../support/guest-image.ts";
import { startProxy } from "../support/guest-proxy.ts";
import { AGENTS, bootseal, run } from "../support/process.ts";
import { createChain } from "./support/authorities.ts";

const { broker, createGuest } = await setUpFetching();

const having = (extension) => ({ extensions: [extension] });
const onCurve = (name) => ({ key: `ec -pkeyopt ec_paramgen_curve:${name}` });
const CONSTRAINED = having("nameConstraints=critical,permitted;DNS:localhost");

/** Checks which agents fetch through this chain, and whether install-guest objects to its root. */
async function expectVerdicts(options, expected) {
  const chain = await createChain(options);
  await using proxy = await startProxy(broker, chain);
  const verdicts = {
    objects: whyNativeCannotTrust(await readCertificates(chain.ca)) !== undefined,
  };
  for (const [name, agent] of Object.entries(AGENTS)) {
    const guest = await createGuest();
    // An agent that refuses a certificate tries again until its deadline.
    const args = ["--ca", chain.ca, "--deadline", expected[name] ? "60" : "3"];
    const call = guest.call(args, `https://localhost:${proxy.port}`);
    verdicts[name] = (await run([...agent, ...call], guest.options)).code === 0;
  }
  expect(verdicts).toEqual(expected);
}

test.concurrent.each([
  ["an RSA key", { key: "rsa:2048" }],
  ["an RSA-PSS signature", { key: "rsa:2048", args: "-sigopt rsa_padding_mode:pss" }],
  ...["P-384", "P-521", "brainpoolP256r1"].map((it) => [`a ${it} key`, onCurve(it)]),
  ["a SHA-1 signature of its own", { args: "-sha1" }],
  ...[
    "keyUsage=critical,keyCertSign",
    "extendedKeyUsage=critical,serverAuth",
    "subjectAltName=critical,email:ca@example.test",
    "nsCertType=critical,sslCA",
    "certificatePolicies=critical,2.5.29.32.0",
    "certificatePolicies=1.2.3.4",
  ].map((it) => [it, having(it)]),
])("a CA with %s works on both runtimes", async (_, root) => {
  await expectVerdicts({ root }, { node: true, native: true, objects: false });
});

test.concurrent.each([
  ...["ed25519", "ed448", "rsa-pss"].map((key) => [`an ${key} key`, { key }]),
  ...["P-224", "secp256k1"].map((it) => [`a ${it} key`, onCurve(it)]),
  ["a SHA-3 signature", { args: "-sha3-256" }],
  ["critical name constraints", CONSTRAINED],
  ...[
    "policyConstraints=critical,inhibitPolicyMapping:0",
    "inhibitAnyPolicy=critical,0",
    "certificatePolicies=critical,1.2.3.4",
    "crlDistributionPoints=critical,URI:http://localhost/crl",
  ].map((it) => [it, having(it)]),
])("a CA with %s works only on Node, and install-guest knows", async (_, root) => {
  await expectVerdicts({ root }, { node: true, native: false, objects: true });
});

test("only Node enforces name constraints that are not critical, and install-guest knows", async () => {
  const root = having("nameConstraints=permitted;DNS:example.test");
  await expectVerdicts({ root }, { node: false, native: true, objects: true });
});

test.concurrent.each([
  ["an intermediate CA with critical name constraints", { intermediate: CONSTRAINED }],
  ["an Ed25519 key of the broker's", { leaf: { key: "ed25519" } }],
])("%s works only on Node, which --ca cannot show", async (_, options) => {
  await expectVerdicts(options, { node: true, native: false, objects: false });
});

test("with such a CA, install-guest refuses the native runtime, and by default chooses Node", async () => {
  const { ca } = await createChain({ root: CONSTRAINED });
  const root = await folderOf(CLOUD_INIT);
  await addSystem(root);
  const call = [
    ...["install-guest", "--root", root, "--url", "https://localhost", "--mode", "beside"],
    ...["--trust", broker.keys.paths.trust],
  ];
  const reason = 'does not support the name constraints of "CN=root" in --ca';
  const refused = { code: 1, stderr: expect.stringContaining(`${reason}; give --runtime node`) };
  const before = await readdir(root, { recursive: true });
  expect(await bootseal([...call, "--ca", ca, "--runtime", "native"])).toMatchObject(refused);
  expect(await readdir(root, { recursive: true })).toEqual(before);

  const input = await readFile(ca, "utf8");
  const { stdout, stderr } = await bootseal([...call, "--ca", "-", "--json"], { input });
  expect(JSON.parse(stdout).runtime).toBe("node");
  expect(stderr).toContain(reason);
});
