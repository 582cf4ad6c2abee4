#!/usr/bin/env node
import { exitWith } from "../exit.ts";
import { requireNode } from "../node/require-node.ts";
import { runFetch } from "./fetch-command.ts";

const UNREACHABLE = 3;

requireNode();
runFetch(process.argv.slice(3)).catch((error) =>
  exitWith("bootseal-guest", error, { unreachable: UNREACHABLE }),
);
