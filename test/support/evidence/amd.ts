// A stand-in for AMD: a test CA with the shape of its chain, and reports signed under it.
import { constants, createHash, generateKeyPairSync, randomBytes, sign } from "node:crypto";
import { der, oid, sequence } from "../certificate.ts";

export const LAUNCH = "5e".repeat(48);
export const TCB = { bootloader: 4, tee: 1, snp: 24, microcode: 219 };
export const TURIN_TCB = { ...TCB, fmc: 2 };

const SHA_384 = sequence(oid("608648016503040202"), der(0x05));
const PSS = sequence(
  oid("2a864886f70d01010a"),
  sequence(
    der(0xa0, SHA_384),
    der(0xa1, sequence(oid("2a864886f70d010108"), SHA_384)),
    der(0xa2, der(0x02, [48])),
  ),
);
const AMD = "2b060104019c7801";
const PARTS = { bootloader: "01", tee: "02", snp: "03", microcode: "08", fmc: "09" };

export const extension = (id, value, critical = false) =>
  sequence(oid(id), critical ? der(0x01, [0xff]) : [], der(0x04, value));
export const IS_CA = extension("551d13", sequence(der(0x01, [0xff])), true);
export const SIGNS_CERTIFICATES = extension("551d0f", der(0x03, [1, 4]), true);
const integer = (value) => der(0x02, value < 0x80 ? [value] : [0, value]);
const nameOf = (name) => sequence(der(0x31, sequence(oid("550403"), der(0x0c, name))));

function certify(issuer, subject, extensions, { from = "2020", until = "2090" } = {}) {
  const body = sequence(
    der(0xa0, integer(2)),
    integer(1),
    PSS,
    nameOf(issuer.name),
    sequence(der(0x18, `${from}0101000000Z`), der(0x18, `${until}0101000000Z`)),
    nameOf(subject.name),
    subject.publicKey.export({ format: "der", type: "spki" }),
    der(0xa3, sequence(...extensions)),
  );
  const key = { key: issuer.privateKey, padding: constants.RSA_PKCS1_PSS_PADDING, saltLength: 48 };
  return sequence(body, PSS, der(0x03, [0], sign("sha384", body, key)));
}

/** AMD's keys have 4096 bits, which take too long to make for every test. */
export function createAmd(modulusLength = 2048) {
  const [root, signer] = ["ARK", "ASK"].map((name) => ({
    name,
    ...generateKeyPairSync("rsa", { modulusLength }),
  }));
  const askWith = (extensions, dates?) => certify(root, signer, extensions, dates);
  const ark = certify(root, root, [IS_CA, SIGNS_CERTIFICATES]);
  const ask = askWith([IS_CA, SIGNS_CERTIFICATES]);

  function createChip({ tcb = TCB, vlek = false, dates = {}, extensions = [] } = {}) {
    const key = { name: "VCEK", ...generateKeyPairSync("ec", { namedCurve: "P-384" }) };
    const id = randomBytes(tcb.fmc === undefined ? 64 : 8);
    const own = [
      ...Object.entries(tcb).map(([part, it]) => extension(`${AMD}03${PARTS[part]}`, integer(it))),
      vlek ? extension(`${AMD}05`, der(0x16, "a cloud")) : extension(`${AMD}04`, id),
    ];
    const vek = certify(signer, key, [...own, ...extensions], dates);

    function report(data, hostData, edit = (_bytes) => {}) {
      const bytes = Buffer.alloc(0x4a0);
      bytes.writeUInt32LE(3, 0);
      bytes.writeUInt32LE(0x30000, 0x08);
      bytes.writeUInt32LE(1, 0x34);
      bytes.writeUInt32LE(vlek ? 4 : 0, 0x48);
      bytes.set(data, 0x50);
      bytes.write(LAUNCH, 0x90, "hex");
      bytes.write(hostData, 0xc0, "hex");
      const { fmc, bootloader, tee, snp, microcode } = tcb;
      const versions =
        fmc === undefined
          ? [bootloader, tee, 0, 0, 0, 0, snp, microcode]
          : [fmc, bootloader, tee, snp, 0, 0, 0, microcode];
      for (const offset of [0x38, 0x180, 0x1e0, 0x1f0]) bytes.set(versions, offset);
      if (!vlek) bytes.set(id, 0x1a0);
      edit(bytes);
      const signing = { key: key.privateKey, dsaEncoding: "ieee-p1363" };
      const signature = sign("sha384", bytes.subarray(0, 0x2a0), signing);
      bytes.set(signature.subarray(0, 48).reverse(), 0x2a0);
      bytes.set(signature.subarray(48).reverse(), 0x2e8);
      return bytes;
    }
    return { chain: { vek, ask, ark }, report };
  }

  const digest = createHash("sha256").update(ark).digest("hex");
  return { roots: (minTcb = TCB) => [{ ark: digest, minTcb }], createChip, askWith };
}

/** Wraps a report as Azure's firmware does, with claims that name the VM and its vTPM's key. */
export function hclReport(chip, id, ak, nonce, edit?) {
  const { n, e } = ak.export({ format: "jwk" });
  const claims = Buffer.from(
    JSON.stringify({
      keys: [{ kid: "HCLAkPub", key_ops: ["sign"], kty: "RSA", e, n }],
      "vm-configuration": { "secure-boot": true, vmUniqueId: id.toUpperCase() },
      "user-data": nonce.toString("hex").toUpperCase().padEnd(128, "0"),
    }),
  );
  const words = (...values) => Buffer.from(Uint32Array.from(values).buffer);
  const parts = [
    Buffer.from("HCLA"),
    words(2, 1236 + claims.length, 2, 0, 0, 0, 0),
    chip.report(createHash("sha256").update(claims).digest(), "", edit),
    words(20 + claims.length, 1, 2, 1, claims.length),
    claims,
  ];
  return Buffer.concat(parts, 2048);
}

const GUIDS = {
  ark: "c0b406a4-a803-4952-9743-3fb6014cd0ae",
  ask: "4ab7b379-bbac-4fe4-a02f-05aef327c782",
  vcek: "63da758d-e664-4564-adc5-f4b93be8accd",
  vlek: "a8074bc2-a25a-483e-aae6-39c045a0b8a1",
};

/** Writes the table in which a host supplies certificates with a report. */
export function certificateTable(certificates) {
  const table = Buffer.alloc(24 * (Object.keys(certificates).length + 1));
  let offset = table.length;
  for (const [index, [name, { length }]] of Object.entries(certificates).entries()) {
    table.write(GUIDS[name].replaceAll("-", ""), 24 * index, "hex");
    table.writeUInt32LE(offset, 24 * index + 16);
    table.writeUInt32LE(length, 24 * index + 20);
    offset += length;
  }
  return Buffer.concat([table, ...Object.values(certificates)]);
}

/** Writes a chain as Azure's metadata service gives it. */
export function metadataAnswer({ vek, ask, ark }) {
  const pem = (bytes) =>
    `-----BEGIN CERTIFICATE-----\n${bytes.toString("base64").replace(/.{64}/g, "$&\n")}\n-----END CERTIFICATE-----\n`;
  return JSON.stringify({
    vcekCert: pem(vek),
    tcbm: "DB18000000000104",
    certificateChain: pem(ask) + pem(ark),
  });
}
