import type { BuildOptions } from "esbuild";

const common: BuildOptions = {
  bundle: true,
  format: "esm",
  target: "node24",
  loader: { ".sh": "text", ".py": "text" },
  logLevel: "warning",
  minifyWhitespace: true,
  minifySyntax: true,
};

const forNode: BuildOptions = {
  ...common,
  platform: "node",
  inject: ["infra/build/native-base64.ts"],
  // Some libraries are CommonJS, and require Node's own modules.
  banner: {
    js: 'import{createRequire as __createRequire}from"node:module";const require=__createRequire(import.meta.url);',
  },
};

// Splitting keeps the management API, and the YAML parser with it, out of a cold start.
const split: BuildOptions = { splitting: true, chunkNames: "chunks/[name]-[hash]" };

// The SQLite store starts its thread from a file beside its own chunk.
const sqliteWriter = { "chunks/writer-main": "functions/hosts/node/sqlite/writer-main.ts" };

/** How each bundle is built, by the folder that it is written to. */
export const BUNDLES: Record<string, BuildOptions> = {
  "dist/cli": {
    ...forNode,
    ...split,
    entryPoints: { bootseal: "infra/cli/bin.ts", ...sqliteWriter },
  },
  "dist/guest": {
    ...forNode,
    entryPoints: { "bootseal-guest": "infra/guest/commands/bin.ts" },
    outExtension: { ".js": ".mjs" },
    // The agent is one file, so importing a name that an old Node lacks would stop it before it
    // could say which Node it needs. This format loads Node's modules with the banner's `require`,
    // which checks no names.
    format: "cjs",
    // The agent never shows a stack trace, so it has no use for its functions' names.
    minifyIdentifiers: true,
  },
  "dist/node": {
    ...forNode,
    ...split,
    entryPoints: { server: "infra/node-server.ts", ...sqliteWriter },
  },
  "dist/azure": {
    ...forNode,
    ...split,
    entryPoints: ["functions/hosts/azure/function.ts"],
    // Not every region's Flex Consumption offers Node 24.
    target: "node22",
    // The Functions host provides the first module. The second is an optional extra of `debug`,
    // which is installed here only because development tools use it.
    external: ["@azure/functions-core", "supports-color"],
  },
  "dist/cloudflare": {
    ...common,
    entryPoints: ["functions/hosts/cloudflare/worker.ts"],
    conditions: ["workerd", "worker", "browser"],
    external: ["cloudflare:workers"],
  },
  "dist/library": {
    ...common,
    ...split,
    // One build makes both entries, so that they share one error class.
    entryPoints: ["functions/index.ts", "functions/node.ts"],
    // The library holds its dependencies too, since loading their many small files would make an
    // import four times as slow. Only node.js reaches Node's own modules.
    external: ["node:*"],
    platform: "neutral",
    mainFields: ["module", "main"],
    // The client also runs on Node 20, which cannot parse all of today's syntax.
    target: "node20",
  },
};
