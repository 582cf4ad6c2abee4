import { filesOf, type Layer, pathOf } from "../../catalog/catalog.ts";
import { isMap, type Value, type ValueMap } from "../../yaml/value.ts";
import type { Provisioner } from "../provisioner.ts";
import { isConfigTemplate, mergeLayers, readConfig } from "./merge.ts";
import { planSteps, type Step, whenOf } from "./steps.ts";

/** One value of the merged cloud-config, and the file that set it. */
interface Origin {
  key: string;
  value: string;
  setBy: string;
}

// To trace values, each scalar is merged with its file's name after it. A scalar's YAML spelling
// holds no raw line break, so that can separate the two.
const SET_BY = "\n";
const WIDEST_VALUE = 72;

export const explain: Provisioner["explain"] = (layers: Layer[]) => {
  const traced = mergeLayers(
    layers,
    (file, layer) => trace(readConfig(file), pathOf(layer, file)) as ValueMap,
  );
  const merged = mergeLayers(layers).steps;
  const originsOf = tracedItems(merged, traced.steps);
  const settings = origins(traced.settings, "");
  const templates = filesOf(layers, isConfigTemplate).map(({ name }) => name);
  const steps = planSteps(layers, merged).map((step) => ({
    name: step.name,
    when: whenOf(step),
    items: originsOf(step),
  }));
  const sections = {
    "Settings, which the tenant can override": settings.map((it) => `${it.key}: ${line(it)}`),
    "Templates, which the guest merges over earlier layers' settings": templates,
    "Steps, in the order in which they run": steps.flatMap(({ name, when, items }, index) => [
      `${index + 1}. ${name}: ${when}`,
      ...items.map((it) => `     ${line(it)}`),
    ]),
  };
  return { settings, templates, steps, sections };
};

function line({ value, setBy }: Origin): string {
  return `${value.length > WIDEST_VALUE ? `${value.slice(0, WIDEST_VALUE)}…` : value}  (${setBy})`;
}

function trace(value: Value, file: string): Value {
  if (typeof value === "string") return value + SET_BY + file;
  if (Array.isArray(value)) return value.map((item) => trace(item, file));
  return Object.fromEntries(
    Object.entries(value).map(([key, member]) => [key, trace(member, file)]),
  );
}

/**
 * Makes a function that says which file gave each item of a step. Both maps have the same shape.
 */
function tracedItems(steps: ValueMap, traced: ValueMap): (step: Step) => Origin[] {
  return (step) => {
    if (step.kind !== "list") return [];
    const key = step.name.replace("_deferred", "");
    const [all, tracedAll] = [steps[key], traced[key]];
    if (!Array.isArray(all) || !Array.isArray(tracedAll)) return [];
    const inStep = new Set(step.items);
    return tracedAll.flatMap((item, index) => {
      if (!inStep.has(all[index] as Value)) return [];
      // A file is named by its path; its content would drown the rest.
      const parts = origins((isMap(item) && item.path) || item, "");
      const value = parts.map((part) => part.value).join(" ");
      return parts.slice(0, 1).map(({ setBy }) => ({ key: `${key}[${index}]`, value, setBy }));
    });
  };
}

function origins(value: Value, key: string): Origin[] {
  if (typeof value === "string") {
    const [spelling = "", setBy = ""] = value.split(SET_BY);
    return [{ key, value: spelling, setBy }];
  }
  if (Array.isArray(value))
    return value.flatMap((item, index) => origins(item, `${key}[${index}]`));
  return Object.entries(value).flatMap(([name, member]) =>
    origins(member, key ? `${key}.${name}` : name),
  );
}
