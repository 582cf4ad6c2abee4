import { withoutJinja } from "../../provisioners/cloud-init/check/template.ts";
import { topLevelKeys } from "../../provisioners/cloud-init/template-keys.ts";
import { own, type ValueMap } from "../../yaml/value.ts";
import type { Draft } from "./draft.ts";
import { fileName } from "./file-names.ts";
import type { TextPart } from "./part.ts";

const MERGE_KEYS = ["merge_how", "merge_type"];

/**
 * The cloud-config templates of an import. In cloud-init, a part replaces each top-level key that
 * it sets. In a layer, templates merge over all plain files. Only the guest can render a template,
 * so where the two would differ, a person has to settle it.
 */
export class Templates {
  /** For each top-level key that a template seems to set, the last such template's file. */
  readonly keys = new Map<string, string>();
  readonly #draft: Draft;

  constructor(draft: Draft) {
    this.#draft = draft;
  }

  /** Adds a template. Returns the `earlier` parts' config without the keys that it replaces. */
  add(part: TextPart, earlier: ValueMap): ValueMap {
    const file = this.#draft.add(fileName("cloud-config", part), part.content);
    const keys = keysOf(part.content);
    const hasOwnRule = keys.some((key) => MERGE_KEYS.includes(key));
    if (hasOwnRule) {
      this.#draft.notes.push(
        `${file} has a merge rule of its own, which now meets the parts in another order; remove it.`,
      );
    }
    const hasRule = hasOwnRule || Boolean(part.mergeType);
    // No condition can hide a key that comes before the first statement.
    const certain = new Set(hasRule ? [] : keysOf(withoutJinja(part.content.split("{%")[0] ?? "")));
    const rest = Object.fromEntries(Object.entries(earlier).filter(([key]) => !certain.has(key)));
    // A template's value still replaces a scalar, so only maps and lists would come out otherwise.
    const clashes = (key: string): boolean =>
      this.keys.has(key) || typeof own(rest, key) === "object" || (hasRule && key in rest);
    this.#report(`${file} and an earlier part`, keys.filter(clashes), hasRule);
    for (const key of keys) this.keys.set(key, file);
    return rest;
  }

  /** Reports the keys that both an earlier template and this plain part or patch set. */
  compareLater(part: TextPart, keys: string[]): void {
    const shared = keys.filter((key) => this.keys.has(key));
    const files = new Set(shared.map((key) => this.keys.get(key)));
    const hasRule = Boolean(part.mergeType) || keys.some((key) => MERGE_KEYS.includes(key));
    this.#report(`${[...files].join(", ")} and the later ${part.name}`, shared, hasRule);
  }

  #report(parts: string, keys: string[], hasRule: boolean): void {
    const shared = keys.filter((key) => !MERGE_KEYS.includes(key));
    if (shared.length === 0) return;
    const now = `${parts} both set ${shared.join(", ")}. The template's values now win, and lists join`;
    if (hasRule) this.#draft.notes.push(`${now}. Compare that with the later part's merge rule.`);
    else
      this.#draft.gaps.push(`${now}, where the later part replaced the key. Set it in one file.`);
  }
}

function keysOf(template: string): string[] {
  return [...new Set(topLevelKeys(template).map(({ name }) => name))];
}
