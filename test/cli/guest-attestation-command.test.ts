import { expect, test } from "vitest";
import { script, writeFiles } from "../support/files.ts";
import { HIDDEN_ESCAPE, setUpFetching } from "../support/guest-fetch.ts";

const { proxy, createGuest, expectFailure } = await setUpFetching();
const ARGS = ["--attestation-command", "./attest", "--deadline", "2"];

test.each([
  ["is missing", undefined, 2, "failed with ENOENT"],
  ["may not be run", { ...script("true"), mode: 0o644 }, 2, "failed with EACCES"],
  ["prints nothing", script("true"), 1, "must print one JWT"],
  ["prints bytes that are not text", script("cat words"), 1, "must print one JWT"],
  ["prints without end", script("exec yes"), 3, "MAXBUFFER"],
  ["fails in bytes that are not text", script("cat words >&2; exit 7"), 3, /with 7: .*word/],
  ["fails with a token", script(`echo no ${"t".repeat(64)} >&2; exit 1`), 3, "with 1: no …"],
  ["is killed", script("kill -TERM $$"), 3, "failed with SIGTERM"],
  ["outlasts the deadline", script("exec sleep 60"), 3, "attestation command"],
])("a command that %s gets a clear error, and nothing is sent", async (_, attest, code, reason) => {
  const guest = await createGuest();
  await writeFiles(guest.folder, { ...(attest && { attest }), words: HIDDEN_ESCAPE });
  await expectFailure(guest, ARGS, code, reason);
  expect(proxy.requests).toEqual([]);
});

test("a command that fails is run again", async () => {
  const guest = await createGuest();
  await writeFiles(guest.folder, {
    attest: script("[ -e tried ] && echo a.b.c || { touch tried; exit 1; }"),
  });
  await expectFailure(guest, ARGS.slice(0, 2), 1, "answered 4");
  expect(proxy.requests).toHaveLength(1);
});
