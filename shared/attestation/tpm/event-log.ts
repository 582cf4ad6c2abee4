// The firmware's event log, in the "crypto agile" format of the TCG PC Client Platform Firmware
// Profile. It lists each digest that was extended into a PCR.
import { type Bytes, concat, digest, toBytes } from "../../bytes.ts";
import { sameBytes } from "../evidence.ts";
import { Reader } from "../reader.ts";
import { ALG } from "./public-area.ts";
import { PCR_BYTES } from "./quote.ts";

const NO_ACTION = 3;
const SPEC_ID = toBytes("Spec ID Event03\0");
const MAX_BANKS = 8;
/** Each event costs a hash to replay. A boot has two for each boot option that fails. */
const MAX_EVENTS = 256;

/**
 * Lists the SHA-256 digests that the log has for one PCR. An event's type and description are not
 * returned: no PCR covers them, so the guest can write what it likes there.
 */
export function digestsIn(log: Bytes, pcr: number): Bytes[] {
  const reader = new Reader(log, "the event log", "little-endian");
  const sizes = readHeader(reader);
  const digests: Bytes[] = [];
  while (reader.left > 0) {
    const [index, type] = [reader.u32(), reader.u32()];
    const sha256 = readSha256(reader, sizes);
    reader.take(reader.u32());
    if (index !== pcr || type === NO_ACTION) continue;
    digests.push(sha256 ?? reader.fail("has an event with no SHA-256 digest"));
    if (digests.length > MAX_EVENTS) reader.fail(`has over ${MAX_EVENTS} events for PCR ${pcr}`);
  }
  return digests;
}

/** The first event is in an older format, and gives the size of each bank's digests. */
function readHeader(log: Reader): Map<number, number> {
  const type = log.at(4).u32();
  log.take(20);
  const header = new Reader(log.take(log.u32()), "the event log's header", "little-endian");
  if (type !== NO_ACTION || !sameBytes(header.take(SPEC_ID.length), SPEC_ID))
    log.fail("is not that of a TPM 2.0");
  header.take(8); // The platform's class, and the profile's version.
  const banks = header.u32();
  if (banks > MAX_BANKS) log.fail("has too many banks");
  const sizes = new Map(Array.from({ length: banks }, () => [header.u16(), header.u16()]));
  if (sizes.get(ALG.sha256) !== PCR_BYTES) log.fail("has no SHA-256 bank");
  return sizes;
}

function readSha256(reader: Reader, sizes: Map<number, number>): Bytes | undefined {
  let sha256: Bytes | undefined;
  const count = reader.u32();
  if (count > sizes.size) reader.fail("has an event with more digests than there are banks");
  for (let index = 0; index < count; index++) {
    const bank = reader.u16();
    const value = reader.take(sizes.get(bank) ?? reader.fail("has a digest of an unlisted bank"));
    if (bank === ALG.sha256) sha256 = value;
  }
  return sha256;
}

/** Returns what a PCR holds once each of the digests has been extended into it. */
export async function replay(digests: Bytes[]): Promise<Bytes> {
  let value = new Uint8Array(PCR_BYTES);
  for (const next of digests) value = await digest("SHA-256", concat([value, next]));
  return value;
}
