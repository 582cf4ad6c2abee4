import * as z from "zod/mini";
import { binary } from "../evidence.ts";
import { notEmpty, wrongEntry } from "../issuer.ts";
import { type MeasurementForm, SHA_384 } from "../measurement.ts";
import { type Tcb, tcbSchema } from "./tcb.ts";

/** The SHA-256 of the root certificate, or ARK, of each generation of AMD's processors. */
const AMD_ROOTS: Record<string, string> = {
  milan: "69d063b45344d26a2e94e1f4210de49ef555308287d4c174445c95639a540bcd",
  genoa: "4c6598d19c18719c5dfd4a7d335f674e5bfe1d8f800cea2cf270c10d103db2f1",
  turin: "1f084161a44bb6d93778a904877d4819cafa5d05ef4193b2ded9dd9c73dd3f6a",
};

const arkForm = `must be ${Object.keys(AMD_ROOTS).join(", ")} or a certificate's SHA-256 in hex`;
const ark = z
  .string(arkForm)
  .check(
    z.regex(new RegExp(`^(?:${Object.keys(AMD_ROOTS).join("|")}|[\\da-f]{64})$`, "i"), arkForm),
  );

const floor = tcbSchema.check(
  z.refine((tcb) => Object.values(tcb).some(Boolean), "is all zeros, which accepts any firmware"),
);

// Each root has its own floor, because each generation numbers its firmware afresh.
export const rootsSchema = z
  .array(z.strictObject({ ark, minTcb: floor }), "must list each ark to trust, with its minTcb")
  .check(notEmpty);

export function floorsOf(roots: z.infer<typeof rootsSchema>): Map<string, Tcb> {
  const floors = new Map<string, Tcb>();
  for (const { ark, minTcb } of roots) {
    const digest = AMD_ROOTS[ark.toLowerCase()] ?? ark.toLowerCase();
    if (floors.has(digest)) wrongEntry(`roots has ${ark} twice`);
    if (digest === AMD_ROOTS.turin && minTcb.fmc === undefined)
      wrongEntry("the minTcb of turin needs fmc too");
    floors.set(digest, minTcb);
  }
  return floors;
}

export const LAUNCH_MEASUREMENT: MeasurementForm = {
  ...SHA_384,
  meaning: "the VM's memory at launch",
};

/** The fields of evidence that hold AMD's chain. Its largest certificate has 1.7 KB. */
export const chainFields = { vek: binary(4096), ask: binary(4096), ark: binary(4096) };
