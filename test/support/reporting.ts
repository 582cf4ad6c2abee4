import { expect } from "vitest";

export const READY = { state: "ready", keepsSeed: true };
export const failedIn = (side, ...steps) => ({
  state: "failed",
  failures: steps.map((step) => ({ side, step })),
  keepsSeed: true,
});

/** A step's name with something in it for a terminal, GitHub's runner and a browser to act on. */
export const HOSTILE_STEP =
  '::error::a##[error]\u202e\u009b2J\u001b[2K\r\n::warning::b\u2028\u{e0041}\u007f"</code><img src=x>';

export function expectInert(output) {
  expect(output).not.toMatch(/[^\P{Cc}\n]|[\p{Cf}\p{Zl}\p{Zp}]|^\s*::|##\[/mu);
}

/** Reports as the guest of a seed URL does. */
export async function sendReport(broker, seedUrl, report) {
  const body = JSON.stringify(report);
  const reply = await broker.request(`${seedUrl}report`, { method: "POST", body });
  expect(reply.status, await reply.text()).toBe(204);
}

/** Registers an instance, and sends its report. */
export async function boot(broker, id, report, record = {}) {
  const view = await broker.register(id, record);
  await sendReport(broker, view.seedUrl, report);
  return view;
}
