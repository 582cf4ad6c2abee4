// The entry point of the thread that writes to the database.
import { type MessagePort, parentPort, workerData } from "node:worker_threads";
import { connect } from "../thread-calls.ts";
import { openDatabase } from "./database.ts";
import { createWriter } from "./writer.ts";

connect(parentPort as MessagePort, { write: createWriter(openDatabase(workerData)) });
