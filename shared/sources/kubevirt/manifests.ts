import { CORE_SCHEMA, loadAll, mergeTag, YAMLException } from "js-yaml";
import * as z from "zod";
import { fromBase64, isBase64 } from "../../base64.ts";
import { type Bytes, toBytes } from "../../bytes.ts";
import { quoted } from "../../errors.ts";
import { limits } from "../../limits.ts";
import { parseData } from "../../parse.ts";
import { checkSize, refuse } from "../input.ts";

/** One Kubernetes object. */
export interface KubeObject {
  kind: string;
  name: string;
  /** A manifest that has not been applied yet may leave the namespace out. */
  namespace: string | undefined;
  /**
   * Only an object that was saved from a cluster has this. Kubernetes raises the generation at each
   * change of the object's spec.
   */
  saved: { uid: string; generation: number } | undefined;
  /** Names the object and its file, for messages. */
  origin: string;
  body: unknown;
}

/** The contents of Secrets, by the Secret's name and then by key. */
export type Secrets = Map<string, Map<string, Bytes>>;

const KINDS = ["VirtualMachine", "VirtualMachineInstance", "Secret"];
const YAML_OPTIONS = { schema: CORE_SCHEMA.withTags(mergeTag), maxAliases: 100 };

// A name is printed in a kubectl command, so it must hold nothing that a shell would act on.
const objectName = z.string().regex(/^[a-z0-9][a-z0-9.-]{0,252}$/, "must be a Kubernetes name");
const header = z.object({
  metadata: z.object({
    name: objectName,
    namespace: objectName.nullish(),
    uid: z.string().nullish(),
    generation: z.int().nullish(),
  }),
});
const outline = z.object({ kind: z.string(), items: z.array(z.unknown()).nullish() });

/** Reads base64 as KubeVirt does: Go's decoder skips line breaks. */
export const base64Bytes = z
  .string()
  .overwrite((text) => text.replace(/[\r\n]/g, ""))
  .refine(isBase64, "must be base64")
  .transform(fromBase64);
export const textBytes = z.string().transform(toBytes);

const secretSchema = z.object({
  data: z.record(z.string(), base64Bytes).nullish(),
  stringData: z.record(z.string(), textBytes).nullish(),
});

/** Returns the VMs and Secrets in a YAML or JSON file, which may hold many documents and lists. */
export function parseManifests(path: string, text: string): KubeObject[] {
  const outlineOf = (body: unknown): z.output<typeof outline> =>
    parseData(outline, body, "invalid-file", `an object in ${path}`);
  return parseYaml(path, text)
    .flatMap((document) => (document === null ? [] : (outlineOf(document).items ?? [document])))
    .flatMap((body) => {
      const { kind } = outlineOf(body);
      if (!KINDS.includes(kind)) return [];
      const { metadata } = parseData(header, body, "invalid-file", `a ${kind} in ${path}`);
      const { name, namespace, uid, generation } = metadata;
      const saved = uid && generation ? { uid, generation } : undefined;
      const origin = `${kind} ${name} in ${path}`;
      return { kind, name, namespace: namespace ?? undefined, saved, origin, body };
    });
}

function parseYaml(path: string, text: string): unknown[] {
  checkSize(text, limits.manifestBytes, path);
  try {
    return loadAll(text, YAML_OPTIONS);
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    // The error's full message would quote the nearby lines, which may be a Secret's.
    refuse(`${path}:${(error.mark?.line ?? 0) + 1}: invalid YAML: ${error.reason}`);
  }
}

/**
 * Returns the only VM or, among several, the one named `id`. The VirtualMachineInstance of a
 * running VM does not count as a second VM.
 */
export function chooseMachine(manifests: KubeObject[], id: string): KubeObject {
  const vms = manifests.filter(({ kind }) => kind === "VirtualMachine");
  const vmNames = new Set(vms.map(qualifiedName));
  const machines = [
    ...vms,
    ...manifests.filter(
      (it) => it.kind === "VirtualMachineInstance" && !vmNames.has(qualifiedName(it)),
    ),
  ];
  if (machines.length === 0) refuse("the files hold no VirtualMachine or VirtualMachineInstance");
  const [chosen, another] =
    machines.length > 1 ? machines.filter(({ name }) => name === id) : machines;
  if (chosen && !another) return chosen;
  const listed = machines.slice(0, 8).map(qualifiedName).join(", ");
  refuse(
    `the files hold ${machines.length} VMs (${listed}); give one, or an id that is the name of just one`,
  );
}

/** Reads the named Secrets. A VM can use only those of its own namespace. */
export function openSecrets(
  manifests: KubeObject[],
  machine: KubeObject,
  names: string[],
): Secrets {
  const inReach = manifests.filter(
    ({ kind, namespace }) =>
      kind === "Secret" && (!namespace || !machine.namespace || namespace === machine.namespace),
  );
  const byName = Map.groupBy(inReach, ({ name }) => name);
  const wanted = new Set(names);
  const missing = [...wanted].filter((name) => !byName.has(name));
  if (missing.length > 0) {
    const place = machine.namespace ? ` of namespace ${machine.namespace}` : "";
    refuse(
      `the files lack the Secret${missing.length > 1 ? "s" : ""} ${missing.map(quoted).join(", ")}${place}; add what kubectl get secret NAME -o yaml prints`,
    );
  }
  return new Map(Array.from(wanted, (name) => [name, contentOf(byName.get(name) as [KubeObject])]));
}

function contentOf([{ origin, body }, another]: [KubeObject, KubeObject?]): Map<string, Bytes> {
  if (another) refuse(`${origin} and ${another.origin} could both be meant; give one`);
  const { data, stringData } = parseData(secretSchema, body, "invalid-file", origin);
  // Where both fields have a key, Kubernetes takes the one in stringData.
  return new Map(Object.entries({ ...data, ...stringData }));
}

function qualifiedName({ name, namespace }: KubeObject): string {
  return namespace ? `${namespace}/${name}` : name;
}
