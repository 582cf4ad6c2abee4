import { existsSync } from "node:fs";
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import type { Voucher } from "../../shared/signing/verify.ts";
import type { State } from "./state.ts";

const FOLDER = "keysets";

/** The highest keyset version seen from each root. */
export async function readFloors(state: State): Promise<Record<string, number>> {
  const folder = join(state.folder, FOLDER);
  const floors: Record<string, number> = {};
  for (const name of existsSync(folder) ? await readdir(folder) : []) {
    const [, root, version] = /^([\w-]{43})\.(\d+)$/.exec(name) ?? [];
    if (root) floors[root] = Math.max(floors[root] ?? 0, Number(version));
  }
  return floors;
}

/** Each version is a file of its own, so two runs at once cannot lower a floor. */
export async function raiseFloor(state: State, voucher: Voucher): Promise<void> {
  const name = join(FOLDER, `${voucher.root}.${voucher.keysetVersion}`);
  if (!existsSync(join(state.folder, name))) await state.write(name, voucher);
}
