import { mkdirSync, rmdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { failed, messageOf, quoted } from "../../../shared/errors.ts";
import { readBytes, readText } from "../../files.ts";
import type { Evidence } from "./boot-evidence.ts";
import type { Hardware } from "./hardware.ts";

const REPORT_DATA_BYTES = 64;
const SIGNER_AT = 0x48;
const BLOB_BYTES = 64 * 1024;
const ENTRY_BYTES = 24;
/** AMD's GHCB specification names each certificate in the host's table by a GUID. */
const GUIDS: Record<string, string> = {
  VCEK: "63da758de6644564adc5f4b93be8accd",
  VLEK: "a8074bc2a25a483eaae639c045a0b8a1",
  ASK: "4ab7b379bbac4fe4a02f05aef327c782",
  ARK: "c0b406a4a803495297433fb6014cd0ae",
};

/** Gets the processor's report, and the certificates that the host supplies with it. */
export async function sevSnpEvidence({ reports }: Hardware, nonce: Buffer): Promise<Evidence> {
  const folder = join(reports, `bootseal-${process.pid}`);
  try {
    mkdirSync(folder);
  } catch (error) {
    throw failed(
      `cannot ask for a report: ${messageOf(error)}; load sev-guest, and mount configfs`,
    );
  }
  try {
    return await reportIn(folder, nonce);
  } finally {
    rmdirSync(folder);
  }
}

/** `folder` is an entry of configfs-tsm, which the kernel has filled with its files. */
async function reportIn(folder: string, nonce: Buffer): Promise<Evidence> {
  const provider = (await readText(join(folder, "provider"))).trim();
  if (provider !== "sev_guest")
    throw failed(`this VM's reports are from ${quoted(provider)}, not SEV-SNP`);
  // The floor is the level that this kernel runs at. The default is 0, which only an SVSM may use.
  writeFileSync(join(folder, "privlevel"), await readText(join(folder, "privlevel_floor")));
  writeFileSync(
    join(folder, "inblob"),
    Buffer.concat([nonce, Buffer.alloc(REPORT_DATA_BYTES - nonce.length)]),
  );
  const report = Buffer.from(await readBytes(join(folder, "outblob"), BLOB_BYTES));
  const table = Buffer.from(await readBytes(join(folder, "auxblob"), BLOB_BYTES));
  const signer = (((report[SIGNER_AT] ?? 0) >> 2) & 7) === 1 ? "VLEK" : "VCEK";
  return {
    report,
    vek: certificateIn(table, signer),
    ask: certificateIn(table, "ASK"),
    ark: certificateIn(table, "ARK"),
  };
}

/** Each entry of the table is a GUID, an offset and a length. An entry of zeros ends it. */
export function certificateIn(table: Buffer, name: string): Buffer {
  for (let at = 0; at + ENTRY_BYTES <= table.length; at += ENTRY_BYTES) {
    const start = table.readUInt32LE(at + 16);
    const end = start + table.readUInt32LE(at + 20);
    if (end === 0 || end > table.length) break;
    if (table.subarray(at, at + 16).toString("hex") === GUIDS[name])
      return table.subarray(start, end);
  }
  throw failed(
    `the host supplies no ${name} certificate with its reports; it must supply AMD's whole chain`,
  );
}
