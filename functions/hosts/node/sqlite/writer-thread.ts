import { extname } from "node:path";
import { Worker } from "node:worker_threads";
import { type Connection, connect } from "../thread-calls.ts";
import type { Writer } from "./writer.ts";

// The build puts the thread's bundle beside the chunk that holds this file.
const SCRIPT = new URL(`writer-main${extname(import.meta.url)}`, import.meta.url);

/**
 * Makes a writer that works in a thread of its own, so that no guest waits for a lock or for the
 * disk. The thread starts at the first change, and again after a failure has ended it.
 */
export function writeInThread(path: string): Writer {
  let thread: { worker: Worker; connection: Connection<{ write: Writer }> } | undefined;
  let waiting = 0;

  function start(): NonNullable<typeof thread> {
    const worker = new Worker(SCRIPT, { workerData: path });
    const connection = connect<{ write: Writer }>(worker, {});
    worker.on("error", (error: Error) => {
      thread = undefined;
      connection.fail(error);
    });
    return { worker, connection };
  }

  return async (change) => {
    thread ??= start();
    const { worker, connection } = thread;
    // The thread keeps the process alive only while a change is under way.
    waiting++;
    worker.ref();
    try {
      return await connection.call("write", change);
    } finally {
      if (--waiting === 0) worker.unref();
      if (change.kind === "close") await worker.terminate();
    }
  };
}
