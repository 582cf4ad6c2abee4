#!/usr/bin/env node
import { requireNode } from "../require-node.ts";

requireNode();
// The program is loaded only after that check, since an older Node cannot even parse it.
const { run } = await import("./program.ts");
await run();
