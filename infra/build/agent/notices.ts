import { readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { MIT_TERMS, section } from "../notices.ts";
import { runtimePack, ZIG_VERSION } from "./toolchain.ts";

/** The licences of what zig links in, by their paths in its library folder. */
const FROM_ZIG = { musl: "libc/musl/COPYRIGHT", libunwind: "libunwind/LICENSE.TXT" };

/** Returns the licence of everything that the toolchain may link into the agent, as one text. */
export function toolchainNotices(toolchain: string): string {
  const read = (...path: string[]): string => readFileSync(join(...path), "utf8").trim();
  const pack = runtimePack(toolchain, "x64");
  const { version, licenses } = JSON.parse(read(pack, "runtime-pack.json"));
  return [
    "This build of Bootseal may include code from these projects, each under its own licence.\n",
    ...licenses.map(({ path }: { path: string }) =>
      section(`${basename(path, ".txt")}, from scriptc ${version}`, read(pack, path)),
    ),
    ...Object.entries(FROM_ZIG).map(([name, path]) =>
      section(`${name}, from zig ${ZIG_VERSION}`, read(toolchain, "zig/lib/zig", path)),
    ),
    section(
      `compiler-rt, from zig ${ZIG_VERSION}`,
      `Copyright (c) Zig contributors\n\n${MIT_TERMS}`,
    ),
  ].join("\n");
}
