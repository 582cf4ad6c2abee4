// The few commands of the TPM 2.0 Library specification, part 3, that an attestation needs. None
// needs any cryptography on this side.
import { setTimeout } from "node:timers/promises";
import { failed } from "../../../shared/errors.ts";

/** Sends one command to a TPM, and returns its response. */
export type Transmit = (command: Buffer) => Promise<Buffer>;

export const HIERARCHY = { owner: 0x40000001, null: 0x40000007, endorsement: 0x4000000b };
const PASSWORD_SESSION = 0x40000009;
const CODES: Record<string, number> = {
  NV_DefineSpace: 0x12a,
  CreatePrimary: 0x131,
  NV_Write: 0x137,
  ActivateCredential: 0x147,
  NV_Read: 0x14e,
  PolicySecret: 0x151,
  Quote: 0x158,
  FlushContext: 0x165,
  NV_ReadPublic: 0x169,
  ReadPublic: 0x173,
  StartAuthSession: 0x176,
  PCR_Read: 0x17e,
  PCR_Extend: 0x182,
};
/** With TPM_RC_YIELDED, TPM_RC_TESTING and TPM_RC_RETRY, a TPM asks for the same command again. */
const TRY_AGAIN = [0x908, 0x90a, 0x922];
const MOST_TRIES = 100;
const HEADER_BYTES = 10;
/** Every TPM can read this much of an index at once. */
const NV_PIECE_BYTES = 512;

/** A key that is loaded in the TPM, with its TPM2B_PUBLIC. */
export interface TpmKey {
  handle: number;
  area: Buffer;
}

export class Tpm {
  private readonly transmit: Transmit;

  constructor(transmit: Transmit) {
    this.transmit = transmit;
  }

  /** Derives a key from a hierarchy's seed and a TPMT_PUBLIC. */
  async createPrimary(hierarchy: number, template: Buffer): Promise<TpmKey> {
    const parameters = [hex("0004 0000 0000"), sized(template), hex("0000 00000000")];
    const reply = await this.run("CreatePrimary", [hierarchy], [PASSWORD_SESSION], parameters);
    return { handle: u32At(reply, 0), area: sizedAt(reply, 8) };
  }

  async readPublic(handle: number): Promise<TpmKey> {
    return { handle, area: sizedAt(await this.run("ReadPublic", [handle], [], []), 0) };
  }

  /** Quotes PCRs 0 to 15 of the SHA-256 bank. It returns a TPMS_ATTEST and a TPMT_SIGNATURE. */
  async quote(ak: number, nonce: Buffer): Promise<{ quote: Buffer; signature: Buffer }> {
    const parameters = [sized(nonce), hex("0010"), selection("ffff00")];
    const reply = await this.run("Quote", [ak], [PASSWORD_SESSION], parameters);
    const quote = sizedAt(reply, 4);
    const signature = between(reply, 4 + quote.length, 4 + u32At(reply, 0));
    return { quote: quote.subarray(2), signature };
  }

  /** Returns the PCRs that `quote` covers, joined. A TPM gives at most eight at once. */
  async readPcrs(): Promise<Buffer> {
    const values: Buffer[] = [];
    for (const bitmap of ["ff0000", "00ff00"]) {
      const reply = await this.run("PCR_Read", [], [], [selection(bitmap)]);
      if (reply.length !== 18 + 8 * 34) throw failed("the TPM has no SHA-256 bank; turn it on");
      for (let at = 18; at < reply.length; at += 34) values.push(reply.subarray(at + 2, at + 34));
    }
    return Buffer.concat(values);
  }

  async extend(pcr: number, digest: Buffer): Promise<void> {
    await this.run("PCR_Extend", [pcr], [PASSWORD_SESSION], [hex("00000001 000b"), digest]);
  }

  async readIndex(index: number): Promise<Buffer> {
    const area = sizedAt(await this.run("NV_ReadPublic", [index], [], []), 0);
    const size = u16At(area, area.length - 2);
    const pieces: Buffer[] = [];
    for (let at = 0; at < size; at += NV_PIECE_BYTES) {
      const range = [u16(Math.min(NV_PIECE_BYTES, size - at)), u16(at)];
      const reply = await this.run("NV_Read", [HIERARCHY.owner, index], [PASSWORD_SESSION], range);
      pieces.push(sizedAt(reply, 4).subarray(2));
    }
    return Buffer.concat(pieces);
  }

  /** Fills an index. If there is none, it first defines one that the owner may read and write. */
  async writeIndex(index: number, data: Buffer): Promise<void> {
    const area = sized(Buffer.concat([u32(index), hex("000b 00060006 0000"), u16(data.length)]));
    await this.run("NV_ReadPublic", [index], [], []).catch(() =>
      this.run("NV_DefineSpace", [HIERARCHY.owner], [PASSWORD_SESSION], [hex("0000"), area]),
    );
    await this.run("NV_Write", [HIERARCHY.owner, index], [PASSWORD_SESSION], [sized(data), u16(0)]);
  }

  /** Unwraps a secret that was wrapped to both keys. */
  async activateCredential(ak: number, ek: number, wrapped: Buffer): Promise<Buffer> {
    // An EK may be used only in a policy session that has shown the endorsement password.
    const unsalted = [sized(Buffer.alloc(16)), hex("0000 01 0010 000b")];
    const handles = [HIERARCHY.null, HIERARCHY.null];
    const session = u32At(await this.run("StartAuthSession", handles, [], unsalted), 0);
    try {
      const noLimits = [hex("0000 0000 0000 00000000")];
      await this.run(
        "PolicySecret",
        [HIERARCHY.endorsement, session],
        [PASSWORD_SESSION],
        noLimits,
      );
      const sessions = [PASSWORD_SESSION, session];
      const reply = await this.run("ActivateCredential", [ak, ek], sessions, [wrapped]);
      return sizedAt(reply, 4).subarray(2);
    } finally {
      await this.run("FlushContext", [session], [], []);
    }
  }

  /** Returns what follows the response's header. Each session has an empty password. */
  private async run(
    name: string,
    handles: number[],
    sessions: number[],
    parameters: Buffer[],
  ): Promise<Buffer> {
    const proofs = Buffer.concat(
      sessions.map((it) => Buffer.concat([u32(it), hex("0000 01 0000")])),
    );
    const body = Buffer.concat([
      ...handles.map((it) => u32(it)),
      sessions.length > 0 ? Buffer.concat([u32(proofs.length), proofs]) : Buffer.alloc(0),
      ...parameters,
    ]);
    const tag = u16(sessions.length > 0 ? 0x8002 : 0x8001);
    const command = Buffer.concat([
      tag,
      u32(HEADER_BYTES + body.length),
      u32(CODES[name] ?? 0),
      body,
    ]);
    for (let tries = 1; ; tries++) {
      const response = await this.transmit(command);
      const code = u32At(response, 6);
      if (code === 0) return between(response, HEADER_BYTES, u32At(response, 2));
      if (!TRY_AGAIN.includes(code) || tries === MOST_TRIES)
        throw failed(`the TPM refused TPM2_${name} with the code 0x${code.toString(16)}`);
      await setTimeout(20);
    }
  }
}

export function hex(digits: string): Buffer {
  return Buffer.from(digits.replaceAll(" ", ""), "hex");
}

function u16(value: number): Buffer {
  return hex(value.toString(16).padStart(4, "0"));
}

function u32(value: number): Buffer {
  return hex(value.toString(16).padStart(8, "0"));
}

/** A TPM2B is a 16-bit length, and then that many bytes. */
function sized(bytes: Buffer): Buffer {
  return Buffer.concat([u16(bytes.length), bytes]);
}

/** Returns the TPM2B at an offset, with its length. */
function sizedAt(bytes: Buffer, offset: number): Buffer {
  return between(bytes, offset, offset + 2 + u16At(bytes, offset));
}

function u16At(bytes: Buffer, offset: number): number {
  return between(bytes, offset, offset + 2).readUInt16BE(0);
}

function u32At(bytes: Buffer, offset: number): number {
  return between(bytes, offset, offset + 4).readUInt32BE(0);
}

function between(bytes: Buffer, start: number, end: number): Buffer {
  if (end < start || end > bytes.length) throw failed("the TPM's response is cut short");
  return bytes.subarray(start, end);
}

function selection(bitmap: string): Buffer {
  return hex(`00000001 000b 03 ${bitmap}`);
}
