import { remembered } from "../../../remembered.ts";
import { type Problem, SourceFile } from "../../../source-file.ts";
import type { IgnitionConfig } from "../config.ts";
import { readJson } from "./json.ts";
import { merge } from "./merge.ts";
import { readConfig } from "./read.ts";
import { applyRules, NEWEST_SPEC } from "./shape.ts";
import { CONFIG } from "./spec.ts";
import type { ConfigValue } from "./value.ts";

/**
 * Finds the faults that appear only when Ignition merges configs. Each of `lists` is what one guest
 * would get. A fault is reported once, in the last of the configs that cause it.
 */
export function checkMerges(lists: Iterable<IgnitionConfig[]>): Problem[] {
  // The key includes the content, since a catalog's layer and an instance's own layer may have the
  // same name.
  const read = new Map<string, ConfigValue | undefined>();
  const readOnce = ({ name, config }: IgnitionConfig): ConfigValue | undefined =>
    remembered(read, `${name}\n${config}`, () => readQuietly(new SourceFile(name, config)));
  const reported = new Set<string>();
  for (const list of lists) {
    if (list.length < 2) continue;
    const configs = list.flatMap((it) => readOnce(it) ?? []);
    const positions = new Map(configs.map(({ file }, position) => [file, position]));
    const position = ({ file }: ConfigValue): number => positions.get(file) ?? 0;
    // Ignition translates every config to the newest spec before it merges them.
    applyRules(merge(configs, CONFIG), CONFIG, NEWEST_SPEC, ([causes, message, fix]) => {
      const [last, ...rest] = causes
        .flatMap((it) => it ?? [])
        .sort((a, b) => position(b) - position(a));
      const other = rest.find(({ file }) => file !== last?.file);
      const fault = `${last?.file.path} ${last?.offset} ${message}`;
      if (!last || !other || reported.has(fault)) return;
      reported.add(fault);
      last.file.error(last.offset, `once merged over ${other.file.path}, ${message}`, fix);
    });
  }
  return [...read.values()].flatMap((config) => config?.file.problems ?? []);
}

/**
 * Reads a config and drops its own problems, because a stored revision may be older than a rule
 * that it breaks.
 */
function readQuietly(file: SourceFile): ConfigValue | undefined {
  const tree = readJson(file);
  const value = tree && readConfig(file, tree, NEWEST_SPEC);
  file.problems.length = 0;
  return value;
}
