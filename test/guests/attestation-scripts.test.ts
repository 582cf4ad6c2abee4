import { createHash } from "node:crypto";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { AUDIENCE, createIssuer, IMAGE, OTHER_IMAGE, SHAPES } from "../support/attestation.ts";
import { startBroker } from "../support/broker.ts";
import { marked } from "../support/catalog.ts";
import { script, writeFiles } from "../support/files.ts";
import { AGENT, ROOT, run } from "../support/process.ts";
import { scratchFolder } from "../support/scratch.ts";
import { startStandIn } from "../support/server.ts";

/**
 * Prints as evidence_getter does from v0.15.0 on: a log on stderr, `Kind:{…}` for the CPU, and a
 * line for each device. Like the real one, it reads its input once, into 64 zero bytes. An empty
 * KIND prints as v0.14.0 did.
 */
const EVIDENCE_GETTER = script(`[ "$1" = stdio ] || exit 2
echo 'INFO attester: a line of the log' >&2
data=$(dd bs=64 count=1 conv=sync status=none | base64 -w0)
printf '%s{"report_data":"%s","cert_chain":{"vcek":null}}\\n' "\${KIND:+$KIND:}" "$data"
[ -z "$KIND" ] || echo 'Nvidia:{"device_evidence_list":[]}'`);

/**
 * Prints as Microsoft's sample client does: the token or else the error, on stdout and with no
 * final newline.
 */
const ATTESTATION_CLIENT = script(`[ "$1 $3 $5 $6" = "-a -n -o token" ] || exit 1
[ -z "$FAILURE" ] || { printf %s "$FAILURE"; exit "$STATUS"; }
curl -sS --data-binary "$4" "$2"`);

const PRESETS = Object.keys(SHAPES);
const issuers = await Promise.all(PRESETS.map((preset) => createIssuer(preset)));
const entries = issuers.map(({ entry, jwks }) => ({ ...entry, jwks }));
const broker = await startBroker({ settings: { BOOTSEAL_ATTESTATION: JSON.stringify(entries) } });
const cwd = await scratchFolder("attested");
afterAll(() => broker.stop());
beforeAll(async () => {
  await broker.publish(marked("first"));
  await writeFiles(cwd, {
    data: "the tenant's secret",
    AttestationClient: ATTESTATION_CLIENT,
    evidence_getter: EVIDENCE_GETTER,
  });
});

/** The nonce that each service takes from a request, checked as the real one checks it. */
const NONCE_IN = {
  maa: (_, body) => body,
  "confidential-space"({ url }, body) {
    const { nonces, ...request } = JSON.parse(body);
    expect([url, request]).toEqual(["/v1/token", { audience: AUDIENCE, token_type: "OIDC" }]);
    return nonces[0];
  },
  trustee({ url }, body, expectedTee = "snp") {
    const [{ tee, evidence, runtime_data }] = JSON.parse(body).verification_requests;
    const digest = createHash("sha384").update(JSON.stringify(runtime_data.structured)).digest();
    expect([url, tee, evidence]).toEqual([
      "/attestation",
      expectedTee,
      expect.stringMatching(/^[\w-]+$/),
    ]);
    expect(JSON.parse(Buffer.from(evidence, "base64url"))).toEqual({
      report_data: Buffer.concat([digest], 64).toString("base64"),
      cert_chain: { vcek: null },
    });
    return runtime_data.structured.nonce;
  },
};

const put = (id, options) =>
  broker.cli(["instance", "put", id, "--os", "fedora", ...options], { cwd });

test.each(PRESETS)(
  "with the %s script, the agent waits to be registered and gets its data",
  async (preset) => {
    const id = SHAPES[preset].newId();
    const socket = join(cwd, "launcher.sock");
    const pins = [OTHER_IMAGE, IMAGE].map((image) =>
      Object.entries(SHAPES[preset].pin(image))[0].join("="),
    );
    const options = [
      "--delivery=attested",
      `--issuer=${preset}`,
      ...pins.map((it) => `--measurement=${it}`),
    ];
    await using service = await startStandIn(
      async (request, body) => {
        if (service.requests.length === 2) await put(id, [...options, "--user-data", "data"]);
        return issuers[PRESETS.indexOf(preset)].sign(id, NONCE_IN[preset](request, body));
      },
      preset === "confidential-space" ? { socket } : undefined,
    );
    const env = {
      PATH: `${cwd}:${process.env.PATH}`,
      XDG_STATE_HOME: cwd,
      MAA_URL: service.url,
      ATTESTATION_AUDIENCE: AUDIENCE,
      LAUNCHER_SOCKET: socket,
      TRUSTEE_URL: service.url,
      TRUSTEE_TEE: "snp",
      KIND: "Snp",
    };
    const command = join(ROOT, `infra/attestation/${preset}.sh`);
    const fetch = [
      "fetch",
      "--url",
      broker.url,
      "--trust",
      broker.keys.paths.trust,
      "--out",
      preset,
    ];
    expect(
      await run([...AGENT, ...fetch, "--attestation-command", command], { cwd, env }),
    ).toMatchObject({
      code: 0,
    });
    expect(await readFile(join(cwd, preset, "user-data"), "utf8")).toBe("the tenant's secret");
    expect(service.requests).toHaveLength(2);
    expect((await broker.cli(["instance", "get", id])).stdout).toMatch(
      new RegExp(`${OTHER_IMAGE}\\w* or .*${IMAGE}`),
    );
  },
);

const runScript = (preset, env) =>
  run([join(ROOT, `infra/attestation/${preset}.sh`), "the-nonce"], {
    env: { PATH: `${cwd}:${process.env.PATH}`, ...env },
  });

test.each([
  ["tdx", "Tdx"],
  ["snp", ""],
])(
  "the trustee script sends only the CPU's %s evidence, printed with the kind %j",
  async (tee, kind) => {
    await using service = await startStandIn(() => "a.token.");
    const result = await runScript("trustee", {
      TRUSTEE_URL: service.url,
      TRUSTEE_TEE: tee,
      KIND: kind,
    });
    expect(result).toMatchObject({ code: 0, stdout: "a.token." });
    expect(NONCE_IN.trustee(service.requests[0], service.requests[0].body, tee)).toBe("the-nonce");
  },
);

test.each(["Sample", "Tdx"])(
  "the trustee script, set to snp, refuses %s evidence by name",
  async (kind) => {
    await using service = await startStandIn(() => "a.token.");
    const result = await runScript("trustee", {
      TRUSTEE_URL: service.url,
      TRUSTEE_TEE: "snp",
      KIND: kind,
    });
    expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining(`kind '${kind}'`) });
    expect(service.requests).toEqual([]);
  },
);

test.each([
  ["Failed to send the request", "0"],
  ["Failed to create attestation client object", "1"],
])(
  "the maa script fails with the client's error %j, given with status %s",
  async (failure, status) =>
    expect(
      await runScript("maa", { MAA_URL: "unused", FAILURE: failure, STATUS: status }),
    ).toMatchObject({
      code: 1,
      stdout: "",
      stderr: `${failure}\n`,
    }),
);

test("the confidential-space script does not print the launcher's error as a token", async () => {
  const path = join(cwd, "failing.sock");
  await using _launcher = await startStandIn(() => ({ status: 500, body: "no verifier client" }), {
    socket: path,
  });
  expect(
    await runScript("confidential-space", {
      ATTESTATION_AUDIENCE: AUDIENCE,
      LAUNCHER_SOCKET: path,
    }),
  ).toMatchObject({
    code: 22,
    stdout: "",
  });
});

test.each([
  [["--delivery=attested"], 2, "needs --issuer"],
  [["--delivery=token", "--issuer=maa"], 2, "need --delivery attested"],
  [["--delivery=attested", "--issuer=maa"], 1, "must pin the image, by pcr4"],
])("instance put %j is refused", async (options, code, reason) => {
  expect(await put("vm", options)).toMatchObject({ code, stderr: expect.stringContaining(reason) });
});
