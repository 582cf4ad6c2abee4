import { readFileSync } from "node:fs";
import { defineConfig } from "vitest/config";

const MINUTE = 60_000;

const project = (name, timeout, options = {}) => ({
  extends: true,
  test: {
    name,
    include: [`test/${name}/**/*.test.ts`],
    testTimeout: timeout,
    hookTimeout: timeout,
    ...options,
  },
});

export default defineConfig({
  plugins: [
    {
      // The source imports shell and Python files as text, which the build also provides for.
      name: "scripts-as-text",
      load: (id) =>
        /\.(?:sh|py)$/.test(id)
          ? `export default ${JSON.stringify(readFileSync(id, "utf8"))}`
          : undefined,
    },
  ],
  test: {
    maxWorkers: 2,
    globalSetup: "test/support/scratch-setup.ts",
    // Removing the run's files counts against this, and can take longer than the default of 10 s.
    teardownTimeout: 2 * MINUTE,
    expect: { poll: { timeout: MINUTE } },
    projects: [
      project("unit", MINUTE),
      project("contract", 3 * MINUTE),
      project("cli", 5 * MINUTE),
      project("agent", 20 * MINUTE, {
        // The agent's tests run again here, against the compiled program.
        include: ["test/agent/**/*.test.ts", "test/cli/{guest-*,azure-guest}.test.ts"],
        env: { AGENT_RUNTIME: "native" },
      }),
      project("deploy", 5 * MINUTE),
      project("browser", 2 * MINUTE),
      project("guests", 5 * MINUTE),
      project("vm", 20 * MINUTE),
    ],
  },
});
