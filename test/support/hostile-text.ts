import { expect } from "vitest";

/** A step's name with something in it for a terminal, GitHub's runner and a browser to act on. */
export const HOSTILE_STEP =
  '::error::a##[error]\u202e\u009b2J\u001b[2K\r\n::warning::b\u2028\u{e0041}\u007f"</code><img src=x>';

export function expectInert(output) {
  expect(output).not.toMatch(/[^\P{Cc}\n]|[\p{Cf}\p{Zl}\p{Zp}]|^\s*::|##\[/mu);
}
