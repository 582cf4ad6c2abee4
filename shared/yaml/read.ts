import { EVENT_ID, type Event, type MappingEvent, type SequenceEvent } from "js-yaml";
import { quoted } from "../errors.ts";
import { formatBytes, limits } from "../limits.ts";
import type { SourceFile } from "../source-file.ts";
import { parseLikePyYaml } from "./events.ts";
import { readScalar, spellingOf, type YamlScalar } from "./read-scalar.ts";
import { fail, SHRINK, TOO_DEEP, Unreadable } from "./unreadable.ts";

export type YamlNode = YamlScalar | YamlList | YamlMap;

interface YamlList {
  kind: "list";
  offset: number;
  items: YamlNode[];
}

export interface YamlMap {
  kind: "map";
  offset: number;
  /** The members, keyed by what `spellingOf` gives for each key. */
  members: Map<string, { key: YamlScalar; value: YamlNode }>;
}

type NodeEvent = Exclude<Event, { type: typeof EVENT_ID.DOCUMENT | typeof EVENT_ID.POP }>;

/** A node, with how large and how deep it would be if its aliases were written out. */
interface SizedNode {
  node: YamlNode;
  size: number;
  depth: number;
}

/**
 * Reads one document as PyYAML would. If it cannot be read, this reports why to the file and
 * returns nothing.
 */
export function readYaml(file: SourceFile): YamlNode | undefined {
  try {
    const lineBreak = file.text.search(/[\u0085\u2028\u2029]/);
    if (lineBreak >= 0)
      fail(file, lineBreak, "PyYAML reads this Unicode character as a line break");
    return buildTree(file, parseLikePyYaml(file));
  } catch (error) {
    if (!(error instanceof Unreadable)) throw error;
    return undefined;
  }
}

export function member(node: YamlNode | undefined, key: string): YamlNode | undefined {
  return node?.kind === "map" ? node.members.get(key)?.value : undefined;
}

export function itemsOf(node: YamlNode | undefined): YamlNode[] {
  return node?.kind === "list" ? node.items : [];
}

export function textOf(node: YamlNode | undefined): string | undefined {
  return node?.kind === "scalar" && node.type !== "null" ? node.text : undefined;
}

export function isNull(node: YamlNode): boolean {
  return node.kind === "scalar" && node.type === "null";
}

/** Visits every node, with the keys that lead to it. */
export function walk(
  node: YamlNode,
  visit: (node: YamlNode, keys: string[]) => void,
  keys: string[] = [],
): void {
  visit(node, keys);
  if (node.kind === "list") for (const item of node.items) walk(item, visit, keys);
  if (node.kind === "map")
    for (const { key, value } of node.members.values()) walk(value, visit, [...keys, key.text]);
}

/** Adds a member to a map, or reports that the map already has its key. */
export function addMember(
  file: SourceFile,
  { members }: YamlMap,
  key: YamlScalar,
  value: YamlNode,
): void {
  const spelling = spellingOf(key);
  if (members.has(spelling))
    file.error(
      key.offset,
      `duplicate key ${quoted(key.text)}`,
      "join the two; only one would count",
    );
  else members.set(spelling, { key, value });
}

function buildTree(file: SourceFile, events: Event[]): YamlNode {
  const anchors = new Map<string, SizedNode>();
  let next = 0;
  // An empty value has no offset of its own, so it takes the last one that was seen.
  let offset = 0;

  function atEnd(): boolean {
    const ended = events[next]?.type === EVENT_ID.POP;
    if (ended) next++;
    return ended;
  }

  function readNode(): SizedNode {
    const event = events[next++] as NodeEvent;
    // Both offsets are -1 where there is no anchor, which gives "".
    const anchor = file.text.slice(event.anchorStart, event.anchorEnd);
    if (event.type === EVENT_ID.ALIAS) {
      offset = event.anchorStart;
      return readAlias(anchor);
    }
    if (/[^\w-]/.test(anchor))
      fail(
        file,
        event.anchorStart,
        "PyYAML allows only letters, digits, - and _ in an anchor's name",
      );
    let sized: SizedNode;
    if (event.type === EVENT_ID.SCALAR) {
      offset = Math.max(offset, event.valueStart);
      const node = readScalar(file, event, offset);
      sized = { node, size: node.text.length + 1, depth: 0 };
    } else {
      sized = readCollection(event);
    }
    if (anchor) anchors.set(anchor, sized);
    return sized;
  }

  function readAlias(anchor: string): SizedNode {
    const target = anchors.get(anchor) ?? fail(file, offset, "this alias has no anchor before it");
    file.allowance.bytes -= target.size;
    if (file.allowance.bytes < 0)
      fail(
        file,
        offset,
        `aliases expand past the limit of ${formatBytes(limits.layerBytes)}`,
        SHRINK,
      );
    return target;
  }

  function readCollection(event: SequenceEvent | MappingEvent): SizedNode {
    if (!["", "!!map", "!!seq"].includes(file.text.slice(event.tagStart, event.tagEnd)))
      file.error(event.start, "this tag is not supported", "remove it");
    const items: YamlNode[] = [];
    let size = 1;
    let depth = 1;
    while (!atEnd()) {
      const child = readNode();
      items.push(child.node);
      size += child.size;
      depth = Math.max(depth, child.depth + 1);
      if (depth > limits.nesting) fail(file, offset, TOO_DEEP, SHRINK);
    }
    const list: YamlList = { kind: "list", offset: event.start, items };
    return { node: event.type === EVENT_ID.SEQUENCE ? list : toMap(file, list), size, depth };
  }

  const documents: YamlNode[] = [];
  while (events[next++]?.type === EVENT_ID.DOCUMENT) {
    while (!atEnd()) documents.push(readNode().node);
  }
  const [first, second] = documents.filter((node) => !isNull(node));
  if (second)
    file.error(second.offset, "a second YAML document starts here", "give it a file of its own");
  return first ?? { kind: "scalar", offset: 0, type: "null", text: "" };
}

/** Builds a map from a list of its keys and values in turn, and applies its `<<` merge keys. */
function toMap(file: SourceFile, { offset, items }: YamlList): YamlMap {
  const map: YamlMap = { kind: "map", offset, members: new Map() };
  const merged: YamlNode[] = [];
  for (let index = 0; index < items.length; index += 2) {
    const [key, value] = [items[index], items[index + 1]] as [YamlNode, YamlNode];
    if (key.kind !== "scalar") fail(file, key.offset, "a key cannot be a list or a map");
    if (key.type === "merge") merged.push(value);
    else addMember(file, map, key, value);
  }
  for (const source of merged.flatMap((it) => (it.kind === "list" ? it.items : [it]))) {
    if (source.kind !== "map") fail(file, source.offset, "<< takes a map, or a list of maps");
    for (const [spelling, entry] of source.members)
      if (!map.members.has(spelling)) map.members.set(spelling, entry);
  }
  return map;
}
