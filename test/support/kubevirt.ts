import { dump, load } from "js-yaml";
import { toBase64 } from "../../shared/base64.ts";
import { applyPatch } from "../../shared/sources/vendor-data/json-patch.ts";
import { toValueMap, toYaml } from "../../shared/yaml/value.ts";

export const ANNOTATION = "kubevirt.io/ignitiondata";
export const yamlOf = (...objects) => objects.map((it) => dump(it, { noRefs: true })).join("---\n");
export const listOf = (...items) => ({ apiVersion: "v1", kind: "List", items });

export function secret(name, values, namespace = "shop") {
  const data = Object.fromEntries(
    Object.entries(values).map(([key, value]) => [key, toBase64(value)]),
  );
  return { apiVersion: "v1", kind: "Secret", metadata: { name, namespace }, data };
}

export const keysFrom = (secretName, method = "noCloud", settings = {}) => ({
  sshPublicKey: { source: { secret: { secretName } }, propagationMethod: { [method]: settings } },
});

/** A VirtualMachine whose cloud-init volume, if it has one, lies between two others. */
export function virtualMachine(
  cloudInit,
  { name = "web", namespace = "shop", domain = {}, annotation, ...fields } = {},
) {
  const volumes = [
    { name: "root", containerDisk: { image: "registry.example.com/debian:12" } },
    ...(cloudInit ? [{ name: "init", ...cloudInit }] : []),
    { name: "data", emptyDisk: { capacity: "1Gi" } },
  ];
  const disks = volumes.map((it) => ({ name: it.name, disk: { bus: "virtio" } })).reverse();
  const spec = { domain: { devices: { disks }, ...domain }, volumes, ...fields };
  const metadata = annotation && { metadata: { annotations: { [ANNOTATION]: annotation } } };
  return {
    apiVersion: "kubevirt.io/v1",
    kind: "VirtualMachine",
    metadata: { name, namespace },
    spec: { runStrategy: "Halted", template: { ...metadata, spec } },
  };
}

export function instanceOf(vm) {
  const { metadata, spec } = vm.spec.template;
  return { ...vm, kind: "VirtualMachineInstance", metadata: { ...vm.metadata, ...metadata }, spec };
}

export const patched = (manifest, patch) => load(toYaml(applyPatch(toValueMap(manifest), patch)));
