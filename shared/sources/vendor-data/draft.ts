import { toBase64 } from "../../base64.ts";
import type { Part } from "./part.ts";

/**
 * A layer that is being imported: its files in order, and how it differs from the original
 * vendor-data.
 */
export class Draft {
  readonly files = new Map<string, string>();
  /** What the original did and the layer does not yet do. Each says what to do about it. */
  readonly gaps: string[] = [];
  /** The other differences. */
  readonly notes: string[] = [];
  readonly #leftOut: Part[] = [];
  readonly #width: number;

  constructor(partCount: number) {
    this.#width = Math.max(2, String(partCount + 1).length);
  }

  /** Adds a file and returns its name, which is numbered to sort after the earlier files. */
  add(name: string, content: string): string {
    const file = `${String(this.files.size + 1).padStart(this.#width, "0")}-${name}`;
    this.files.set(file, content);
    return file;
  }

  /** Leaves out a part that had no effect in cloud-init. An empty one is not worth a note. */
  ignore(part: Part, reason: string): void {
    if (typeof part.content === "string" && !part.content.trim()) return;
    this.#leftOut.push(part);
    this.notes.push(`Ignored, as by cloud-init: ${titleOf(part)}: ${reason}.`);
  }

  /** Leaves out a part that cloud-init acts on, or may act on. */
  leaveOut(part: Part, reason: string): void {
    this.#leftOut.push(part);
    this.gaps.push(`Left out ${titleOf(part)}: ${reason}.`);
  }

  /**
   * Returns the differences as Markdown, which a catalog ignores. The parts that are not in the
   * layer follow in full, so that none is lost.
   */
  account(): string {
    const indented = (text: string): string => text.replace(/^(?=.)/gm, "    ").replace(/\n$/, "");
    const list = (title: string, items: string[]): string[] =>
      items.length > 0 ? [`## ${title}`, items.map((item) => `- ${item}`).join("\n")] : [];
    const sections = [
      "# How this layer differs from the imported vendor-data",
      ...list("To do", this.gaps),
      ...list("Notes", this.notes),
      ...this.#leftOut.map((part) =>
        typeof part.content === "string"
          ? `## ${titleOf(part)}\n\n${indented(part.content)}`
          : `## ${titleOf(part)}, as base64\n\n${indented(toBase64(part.content))}`,
      ),
    ];
    return `${sections.join("\n\n")}\n`;
  }
}

function titleOf({ name, type }: Part): string {
  return `${name} (${type})`;
}
