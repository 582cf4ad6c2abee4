import { identityOf, type Shape } from "./shape.ts";
import { type ConfigFields, type ConfigValue, fieldsOf, itemsOf } from "./value.ts";

/** One entry of a list, such as one file, with the version of it that each config gives. */
interface Entry {
  listName: string;
  versions: ConfigValue[];
}

/**
 * Merges one or more versions of a value as Ignition does, later over earlier. The result is only
 * for checking: guests get the configs as they were written.
 */
export function merge(versions: ConfigValue[], shape: Shape): ConfigValue {
  const last = versions.at(-1) as ConfigValue;
  if (versions.length === 1 || shape.type !== "object") return last;
  const entries = Map.groupBy(entriesOf(versions, shape), ({ listName }) => listName);
  const fields: ConfigFields = {};
  for (const [name, field] of shape.fields ?? []) {
    const given = versions.flatMap((version) => fieldsOf(version)[name] ?? []);
    if (given.length === 0) continue;
    const items =
      entries.get(name)?.map((entry) => merge(entry.versions, field.item as Shape)) ?? [];
    // The merged list takes its file and offset from the last config that added to it.
    const origin = given.findLast((list) => itemsOf(list).length > 0) ?? (given[0] as ConfigValue);
    fields[name] = field.type === "list" ? { ...origin, items } : merge(given, field);
  }
  return { ...last, fields };
}

/** Collects the entries of every list in these versions of an object. */
function entriesOf(objects: ConfigValue[], shape: Shape): Iterable<Entry> {
  const entries = new Map<string | ConfigValue, Entry>();
  for (const [listName, list] of objects.flatMap((object) => Object.entries(fieldsOf(object)))) {
    for (const item of itemsOf(list)) {
      const identity = identityOf(listName, shape.fields?.get(listName) as Shape, item) ?? item;
      const earlier = entries.get(identity);
      // An entry wholly replaces one of the same identity in another list, as a file does a link.
      // An HTTP header with no value removes the earlier one.
      if (earlier?.listName !== listName) entries.set(identity, { listName, versions: [item] });
      else if (listName === "httpHeaders" && !fieldsOf(item).value) entries.delete(identity);
      else earlier.versions.push(item);
    }
  }
  return entries.values();
}
