import { hash } from "node:crypto";
import { type Bytes, sha256Hex as inThreadPool } from "../../../shared/bytes.ts";

// A trip to Node's thread pool costs about as much CPU as hashing this much.
const SMALL = 32 * 1024;

/** Takes the place of the function in shared/bytes.ts, for code that imports `#sha256` on Node. */
export async function sha256Hex(data: Bytes | string): Promise<string> {
  return data.length <= SMALL ? hash("sha256", data) : inThreadPool(data);
}
