import { tmpdir } from "node:os";
import { join } from "node:path";
import { start } from "../../support/process.ts";

/**
 * Waits until no other test follows a guide, and keeps them out until it is stopped. The guides all
 * have their broker on port 8080, and test files that run at once share one network.
 */
export function holdGuidePorts() {
  const lock = join(tmpdir(), "guide-ports.lock");
  return start(["flock", "--no-fork", lock, "sh", "-c", "echo held; exec sleep infinity"], /held/);
}
