import { toYaml, type ValueMap } from "../../yaml/value.ts";
import { type ArchivePart, toEntry } from "./archive.ts";
import identity from "./handler/bootseal_identity.py";
import module from "./handler/bootseal_module.py";
import overlay from "./handler/bootseal_overlay.py";
import sender from "./handler/bootseal_sender.py";
import state from "./handler/bootseal_state.py";
import steps from "./handler/bootseal_steps.py";
import watcher from "./handler/bootseal_watcher.py";
import report from "./handler/cc_bootseal_report.py";
import loader from "./handler/loader.py";

// cloud-init numbers part handlers from zero for user-data and again for vendor-data, and Python
// imports each number once. So each handler of the tenant's hides one copy of the loader.
const LOADERS = 4;

// The code is in every reply, so it goes without its comments and blank lines, and with one space
// for each level of indentation.
function code(filename: string, python: string, type = "text/x-bootseal"): string {
  const content = python.replace(/^ *(?:# .*)?\n/gm, "").replace(/(?<=^ *) {4}/gm, " ");
  return toEntry({ type, filename, content });
}

const STEP_CODE = [
  ...Array<string>(LOADERS).fill(code("loader", loader, "text/part-handler")),
  code("bootseal_overlay.py", overlay),
  code("bootseal_steps.py", steps),
  code("bootseal_module.py", module),
];
const IDENTITY_CODE = [...STEP_CODE, code("bootseal_identity.py", identity)];
const INSTANCE_CODE = [
  ...IDENTITY_CODE,
  code("bootseal_state.py", state),
  code("bootseal_watcher.py", watcher),
  code("bootseal_sender.py", sender),
  code("cc_bootseal_report.py", report),
];

/** The archive's entries for the code that carries out a plan inside the guest's cloud-init. */
export function handlerEntries(plan: ValueMap): string[] {
  if (plan.parts) return INSTANCE_CODE;
  return plan.identity ? IDENTITY_CODE : STEP_CODE;
}

export function planPart(plan: ValueMap, isInstance: boolean): ArchivePart {
  const filename = isInstance ? "bootseal_instance.yaml" : "bootseal_plan.yaml";
  return { type: "text/x-bootseal", filename, content: toYaml(plan) };
}
