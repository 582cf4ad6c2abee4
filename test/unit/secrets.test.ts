import { generateKeyPairSync } from "node:crypto";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { cloudConfig, ignition, unit } from "../support/catalog.ts";
import { problemsOf } from "../support/problems.ts";

const HEX = "0a1b2c3d4e5f60718293a4b5c6d7e8f9";
const { privateKey, publicKey } = generateKeyPairSync("ed25519");
const PEM = privateKey.export({ type: "pkcs8", format: "pem" });
const base64 = (data) => Buffer.from(data).toString("base64");
const wrapped = (data) => base64(data).replace(/.{76}/g, "$&\n");
const BYTES = base64(Buffer.from(`ff${HEX}fe${HEX}`, "hex"));
const script = (text) => `#!/bin/sh\n${text}\n`;
const written = (path, content, more = "") =>
  cloudConfig(`write_files:\n- { path: ${path}, ${more}content: ${JSON.stringify(content)} }`);
const ignitionFile = (path, source) =>
  ignition({ storage: { files: [{ path, contents: { source } }] } });
const nameOf = (content) => (content.startsWith("{") ? "a.ign" : "a");

test.each([
  ...[
    `agent join --secret ${HEX}`,
    "agent join --secret 0123456789abcdef",
    "agent join --secret 0a1b2c3d-dead-4e5f-6071-8293a4b5c6d7",
    "echo 'api_password: hunter22' >> /etc/agent.conf",
    `agent join --auth-key="${HEX}"`,
    "kubeadm join --token 9a08jv.c0izixklcxtmnze7",
    `export API_TOKEN=${HEX}`,
    `K3S_TOKEN='${HEX.repeat(8)}' sh install`,
    "DB_PASSWORD=wordpress",
    "DB_PASSWORD=my-build-passwd",
    "DB_PASS='hunter2!'",
    "agent --password hunter",
    `curl -H "Authorization: Bearer ${HEX}" https://example.com`,
    `curl -d "{\\"client_secret\\": \\"${HEX}\\"}" https://example.com`,
    "curl -fsS -u me:hunter2 https://example.com",
    "mysql -u root -phunter2",
    `mysql -e "CREATE USER a IDENTIFIED BY 'hunter2'"`,
    "sshpass -p hunter2 ssh a",
    "docker login -u me -p hunter2 example.com",
    `register glrt-${HEX}`,
    `echo ${HEX} > /etc/agent/token`,
    `echo ${base64(PEM)} | base64 -d > /a`,
    `echo ${base64(gzipSync(PEM))} | base64 --decode | gunzip > /a`,
    `echo ${base64(privateKey.export({ type: "pkcs8", format: "der" }))} | base64 -d > /a`,
    `echo "${BYTES}" | base64 -d > /etc/disk.key`,
    `echo ${base64(`echo ${base64(PEM)} | base64 -d`)} | base64 -d | sh`,
    `base64 -d > /a <<END\n${wrapped(`${"# A comment.\n".repeat(5)}${PEM}`)}\nEND`,
    `base64 -d <<END > /etc/krb5.keytab\n${BYTES}\nEND`,
    "A_TOKEN=a1b2c3d4e5 # not-secret\nB_TOKEN=a1b2c3d4e5",
  ].map(script),
  cloudConfig("write_files:\n- path: /a\n  content: |\n    api_password: Zx81kqPw0d"),
  cloudConfig(`runcmd:\n- [agent, --token, ${HEX}]`),
  cloudConfig(`runcmd:\n- - agent\n  - --token\n  - ${HEX}`),
  written("/a", `[default]\naws_secret_access_key = ${HEX}\n`),
  written("/a", `{ "apiKey": "${HEX}" }`),
  written("/a", "machine a login me password hunter2\n"),
  written("/a", base64(`token: ${HEX}`), "encoding: b64, "),
  written("/etc/agent/token", `${HEX}\n`),
  written("/etc/disk.key", BYTES, "encoding: b64, "),
  ignition(unit("a.service", { contents: `[Service]\nEnvironment="API_KEY=${HEX}"\n` })),
  ignitionFile("/a", `data:,${encodeURIComponent("db_password = hunter2\n")}`),
  ignitionFile("/etc/agent.token", `data:,${HEX}`),
])("a public layer may not hold %j", async (content) => {
  const problems = await problemsOf(nameOf(content), content);
  expect(problems).toEqual([expect.stringMatching(/^error \d: this public layer holds/)]);
  expect(problems[0]).not.toMatch(/hunter|0a1b/);
  expect(await problemsOf(nameOf(content), content, "private: true")).toEqual([]);
});

test.each([
  ...[
    'agent --token "$TOKEN" --secret $(cat /a) --password-file /etc/a --password-stdin',
    "PASSWORD=$(openssl rand -hex 16) TOKEN_FILE=/run/a1b2c3d4 API_KEY=your_key_here",
    "sed -i 's/^PasswordAuthentication .*/PasswordAuthentication no/' /etc/ssh/sshd_config",
    "echo 'a ALL=(ALL) NOPASSWD: ALL' > /etc/sudoers.d/a",
    'read -p "Enter password: " a; echo "MySQL password: see the file"',
    `apt-key adv --recv-key ${HEX}; gpg --key ${HEX}`,
    `echo ${HEX} > /etc/machine-id; echo "${HEX}  a" | sha256sum -c`,
    `agent --public-key ${HEX} --discovery-token-ca-cert-hash sha256:${HEX}`,
    'echo "Setting the password: failed" >> /var/log/a',
    'curl -H "Authorization: Bearer Oracle" "$METADATA"',
    "SIGNING_KEY=9DC858229FC7DD38854AE2D88D81803C0EBFCD88 GPG_SIGNING_KEY=0x8D81803C0EBFCD88",
    "# Use the --password option to set it.",
    "mysql -u root -p database; docker run -p 80:80 a",
    `echo ${BYTES} | base64 -d > /etc/apt/keyrings/vendor.key`,
    `echo ${base64(publicKey.export({ type: "spki", format: "pem" }))} | base64 -d > /a.key`,
    `SITE_TOKEN=${HEX} # not-secret`,
    `# The site's id is not-secret.\nSITE_TOKEN=${HEX}`,
  ].map(script),
  "#!/usr/bin/python3\npassword = getpass()\ntoken = response.json()\nlogin(password=password)\n",
  written("/etc/nsswitch.conf", "passwd: files systemd\npasswd: compat\n"),
  written("/a", "update_password: always\nbind_password: disabled\npassword: sha512\n"),
  written("/a", "existingSecret: s3-creds-k8s1\ntls_key: s3-k8s-node1.pem\n"),
  written("/etc/pam.d/a", "password requisite pam_pwquality.so\n"),
  written("/a", "http_tokens: required\nsecret: my-tls-secret\npassword_policy: strict\n"),
  cloudConfig(`apt: { sources: { a: { keyid: ${HEX} } } }`),
])("no secret is seen in %j", async (content) => {
  expect(await problemsOf("a", content)).toEqual([]);
});

test("a mark does not excuse a secret that is certain", async () => {
  expect(await problemsOf("a", script(`# not-secret\necho '${PEM}'`))).toEqual([
    expect.stringContaining("a private key"),
  ]);
});

test("each secret is reported at its own line", async () => {
  const config = cloudConfig(
    `write_files:\n- path: /a\n  content: |\n    api_password: Zx81kqPw0d\n    token_secret: ${HEX}\nruncmd:\n- a --secret ${HEX}`,
  );
  const lines = (await problemsOf("a", config)).map((it) => it.split(":")[0]);
  expect(lines).toEqual(["error 5", "error 6", "error 8"]);
});
