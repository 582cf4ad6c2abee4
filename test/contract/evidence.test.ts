import { beforeAll, describe, expect, test } from "vitest";
import { createRecipient } from "../../shared/signing/encrypt.ts";
import { marked } from "../support/catalog.ts";
import { createAmd } from "../support/evidence/amd.ts";
import { GOOD_BOOT, SEPARATOR, sha256 } from "../support/evidence/boot.ts";
import {
  attest,
  createMachine,
  entriesFor,
  PRESETS,
  post,
  register,
  requestOf,
} from "../support/evidence/machines.ts";
import { createAk } from "../support/evidence/tpm.ts";
import { expectProblem, onEveryHost } from "./on-every-host.ts";

const SECRET = "the tenant's database password";
const amd = createAmd();
const machines = Object.fromEntries(PRESETS.map((it) => [it, createMachine(it, amd)]));

onEveryHost({ settings: { BOOTSEAL_ATTESTATION: JSON.stringify(entriesFor(amd)) } }, (broker) => {
  beforeAll(async () => {
    await broker.publish(marked("first"));
    for (const machine of Object.values(machines)) await register(broker, machine, SECRET);
  });

  describe.each(PRESETS)("%s", (preset) => {
    const machine = machines[preset];
    const sendChanged = async (change) => {
      const evidence = (nonce) => change(machine.evidence(nonce));
      return post(broker, (await requestOf({ preset, evidence }, broker.keys.trust)).body);
    };

    test("the right guest gets its user-data", async () => {
      const claims = await attest(broker, machine);
      expect([claims.sub, atob(claims["user-data"])]).toEqual([machine.id, SECRET]);
    });

    test("another machine with the same image gets a 503", () =>
      expect(attest(broker, createMachine(preset, amd))).rejects.toThrow(/503: no instance/));

    test("another image is refused, and the refusal names the measurement", () => {
      const other = {
        boot: { ...GOOD_BOOT, 4: [SEPARATOR, sha256("other")] },
        report: (it) => preset === "sev-snp" && it.fill(1, 0x90, 0xc0),
      };
      const name = preset === "sev-snp" ? "measurement" : "image";
      return expect(attest(broker, machine, other)).rejects.toThrow(
        new RegExp(`403: .*its ${name} is "\\w+", which is not pinned`),
      );
    });

    test("overheard evidence is refused with another key, and with another nonce", async () => {
      const { body } = await requestOf(machine, broker.keys.trust);
      for (const change of [{ key: (await createRecipient()).key }, { nonce: "n".repeat(43) }])
        await expectProblem(
          await post(broker, { ...body, ...change }),
          403,
          "attestation-refused",
          "nonce",
        );
    });

    test("each field is a 400 if it is cut short, oversized or missing", async () => {
      for (const [name, bytes] of Object.entries(machine.evidence(Buffer.alloc(32)))) {
        const changes = [
          ({ [name]: _, ...rest }) => rest,
          (it) => ({ ...it, [name]: Buffer.alloc(600_000) }),
          (it) => ({ ...it, [name]: it[name].subarray(0, bytes.length >> 1) }),
        ];
        for (const change of changes)
          await expectProblem(await sendChanged(change), 400, "invalid-request");
      }
    });

    test.each([
      ["no pin", machine.id, {}, "attestation.measurement"],
      [
        "a short pin",
        machine.id,
        Object.fromEntries(Object.keys(machine.pins).map((it) => [it, "ab".repeat(20)])),
        "attestation.measurement",
      ],
      ["an id that no machine has", "web-1", machine.pins, "id"],
      ["an id in upper case", machine.id.toUpperCase(), machine.pins, "id"],
    ])("a record with %s is refused", async (_, id, measurement, field) => {
      const record = {
        delivery: "attested",
        selector: { os: "debian" },
        attestation: { issuer: preset, measurement },
      };
      const { status, body } = await broker.api("PUT", `/v1/instances/${id}`, record);
      expect([status, body.errors[0].field]).toEqual([400, field]);
    });
  });

  test("a quote from outside the TPM gets a reply in which nothing opens, not even the report token", async () => {
    const { tpm } = machines;
    const ak = createAk();
    const evidence = (nonce) => ({ ...tpm.evidence(nonce), ak: ak.area, ...ak.quote(nonce) });
    const { body, open } = await requestOf({ preset: "tpm", evidence }, broker.keys.trust);
    const response = await post(broker, body);
    const sealed = await response.text();
    expect(response.status).toBe(200);
    expect(Object.keys(JSON.parse(Buffer.from(sealed.split(".")[0], "base64url")))).toEqual([
      "alg",
      "enc",
      "cty",
      "tpm",
    ]);
    await expect(open(sealed)).rejects.toMatchObject({ code: "malformed-reply" });
    await expect(tpm.unseal(sealed)).rejects.toThrow("another AK");

    const token = (await attest(broker, tpm))["report-token"];
    expect(token).toEqual(expect.any(String));
    expect([sealed, ...response.headers.values(), broker.output()].join()).not.toContain(token);
  });

  test("a SEV-SNP VM whose HOST_DATA is a TPM's id does not get that TPM's data", () => {
    const report = (it) => it.write(machines.tpm.id, 0xc0, "hex");
    return expect(attest(broker, machines["sev-snp"], { report })).rejects.toThrow(
      "503: no instance",
    );
  });
});
