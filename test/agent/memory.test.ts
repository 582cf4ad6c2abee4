import { expect, test } from "vitest";
import { AS_WEB, setUpFetching } from "../support/guest-fetch.ts";
import { runMeasured } from "../support/peak-memory.ts";
import { AGENTS } from "../support/process.ts";

const { createGuest } = await setUpFetching();

test.each([
  ["an image's data", []],
  ["an instance's seed", AS_WEB],
])("a verified fetch of %s takes less than 10 MiB", async (_, args) => {
  const guest = await createGuest();
  const { code, peak } = await runMeasured([...AGENTS.native, ...guest.call(args)], guest.options);
  expect(code).toBe(0);
  expect(peak).toBeGreaterThan(0);
  expect(peak).toBeLessThan(10 * 1024 * 1024);
});
