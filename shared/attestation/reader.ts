import type { Bytes } from "../bytes.ts";
import { malformed } from "./evidence.ts";

/** Reads a binary structure from start to end. It throws rather than read past the end. */
export class Reader {
  readonly #bytes: Bytes;
  readonly #view: DataView;
  readonly #what: string;
  readonly #littleEndian: boolean;
  #offset = 0;

  /** `what` names the structure in errors. */
  constructor(bytes: Bytes, what: string, order: "big-endian" | "little-endian") {
    this.#bytes = bytes;
    this.#view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    this.#what = what;
    this.#littleEndian = order === "little-endian";
  }

  get left(): number {
    return this.#bytes.length - this.#offset;
  }

  /** Moves to an offset from the start. */
  at(offset: number): this {
    this.#offset = 0;
    this.#advance(offset);
    return this;
  }

  take(length: number): Bytes {
    return this.#bytes.subarray(this.#advance(length), this.#offset);
  }

  u8(): number {
    return this.#view.getUint8(this.#advance(1));
  }

  u16(): number {
    return this.#view.getUint16(this.#advance(2), this.#littleEndian);
  }

  u32(): number {
    return this.#view.getUint32(this.#advance(4), this.#littleEndian);
  }

  /** Reads a 16-bit length and that many bytes, which a TPM calls a TPM2B. */
  sized(): Bytes {
    return this.take(this.u16());
  }

  end(): void {
    if (this.left > 0) this.fail("has bytes after its end");
  }

  fail(reason: string): never {
    return malformed(this.#what, reason);
  }

  #advance(length: number): number {
    if (length < 0 || length > this.left) this.fail("is cut short");
    this.#offset += length;
    return this.#offset - length;
  }
}
