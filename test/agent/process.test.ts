// Node takes care of these things itself, and the compiled runtime does not.
import { globSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { setUpFetching } from "../support/guest-fetch.ts";
import { AGENTS, run } from "../support/process.ts";

const { createGuest } = await setUpFetching();

describe.each(Object.entries(AGENTS))("the %s agent", (_, agent) => {
  /** `line` is a shell's, in which "$@" is the fetch. */
  async function fetchBy(line, args = []) {
    const guest = await createGuest();
    const result = await run(["sh", "-c", line, "-", ...agent, ...guest.call(args)], guest.options);
    return { ...result, guest };
  }

  test("ends at a signal that comes while it writes, and leaves no draft", async () => {
    const inject = "--inject=fsync:signal=TERM:delay_exit=200ms:when=1";
    const { code, guest } = await fetchBy(`strace --follow-forks --output=trace ${inject} "$@"`);
    expect(code).toBe(143);
    expect(globSync("**/*.tmp", { cwd: guest.folder })).toEqual([]);
  });

  test("takes a closed input for an empty one", async () => {
    expect(await fetchBy('exec "$@" <&-', ["--token-file", "-"])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("must hold the instance's token"),
    });
  });

  test("fetches with all its streams closed", async () => {
    const { code, guest } = await fetchBy('exec "$@" <&- >&- 2>&-', ["--json"]);
    expect(code).toBe(0);
    expect(await guest.read("vendor-data")).toContain("base");
  });

  test("replaces the bytes of its environment that are not UTF-8", async () => {
    const { code, guest } = await fetchBy(`XDG_STATE_HOME=$(printf 's\\377') exec "$@"`);
    expect(code).toBe(0);
    expect(globSync("s\ufffd/bootseal/*", { cwd: guest.folder })).not.toEqual([]);
  });
});
