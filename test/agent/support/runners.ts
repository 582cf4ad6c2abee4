import { join } from "node:path";
import { AGENTS, ROOT } from "../../support/process.ts";

export const programFor = (cpu) => join(ROOT, `dist/guest/bootseal-guest-linux-${cpu}`);

/** Any error that valgrind finds becomes an exit status that the agent never has. */
export const UNDER_VALGRIND = ["valgrind", "--quiet", "--error-exitcode=99", ...AGENTS.native];

export const FOR_OTHER_CPU =
  process.arch === "x64"
    ? ["qemu-aarch64", programFor("arm64")]
    : ["qemu-x86_64", programFor("x64")];

/** Maps items through `action`, with `width` of them under way at a time. */
export async function inParallel(items, width, action) {
  const results = [];
  const queue = items.entries();
  const work = async () => {
    for (const [index, item] of queue) results[index] = await action(item);
  };
  await Promise.all(Array.from({ length: width }, work));
  return results;
}
