import { toText } from "./bytes.ts";
import { countBelow } from "./count-below.ts";
import type { Fault } from "./errors.ts";
import { limits } from "./limits.ts";

export interface Problem {
  severity: "error" | "warning";
  file: string;
  line: number;
  message: string;
  fix: string;
  /** For a layer with `each`, the rows of its table that have this problem. */
  rows?: string[];
}

// This cap keeps a hostile file from costing more to report on than to read.
const MOST_PROBLEMS_IN_A_FILE = 200;

/**
 * A file that a user wrote, and the problems found in it. A problem is reported by its offset in
 * `text`.
 */
export class SourceFile {
  readonly path: string;
  /** The content as if it had been saved on Linux: no byte order mark, and LF line ends. */
  readonly text: string = "";
  readonly problems: Problem[] = [];
  /** How many more bytes YAML aliases may expand to. The files of a layer share this object. */
  readonly allowance: { bytes: number };
  #lineEnds: number[] | undefined;

  constructor(
    path: string,
    content: Uint8Array | string,
    allowance: { bytes: number } = { bytes: limits.layerBytes },
  ) {
    this.path = path;
    this.allowance = allowance;
    try {
      const text = typeof content === "string" ? content.replace(/^\ufeff/, "") : toText(content);
      if (!text.isWellFormed() || text.includes("\0")) throw new TypeError("not text");
      this.text = text.replaceAll(text.includes("\n") ? "\r\n" : "\r", "\n");
    } catch {
      this.error(
        0,
        "this file is not UTF-8 text",
        "save it as UTF-8; put binary data in write_files as base64",
      );
    }
  }

  get failed(): boolean {
    return this.problems.some(isError);
  }

  error(offset: number, message: string, fix: string): void {
    this.#report("error", offset, message, fix);
  }

  warn(offset: number, message: string, fix: string): void {
    this.#report("warning", offset, message, fix);
  }

  /** Whether the text that starts at this offset follows an opening quote. */
  isQuotedAt(offset: number): boolean {
    return /["']/.test(this.text.charAt(offset - 1));
  }

  lineAt(offset: number): number {
    this.#lineEnds ??= Array.from(this.text.matchAll(/\n/g), ({ index }) => index);
    return countBelow(this.#lineEnds, offset) + 1;
  }

  #report(severity: Problem["severity"], offset: number, message: string, fix: string): void {
    if (this.problems.length >= MOST_PROBLEMS_IN_A_FILE && (severity === "warning" || this.failed))
      return;
    this.problems.push({ severity, file: this.path, line: this.lineAt(offset), message, fix });
  }
}

/** Makes an error that concerns a whole file or folder. */
export function problemWith(file: string, message: string, fix: string): Problem {
  return { severity: "error", file, line: 1, message, fix };
}

export function isError(problem: Problem): boolean {
  return problem.severity === "error";
}

export function toFault({ file, line, message, fix }: Problem): Fault {
  return { field: `${file}:${line}`, message: `${message}; ${fix}` };
}
