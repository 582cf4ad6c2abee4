// workerd-host.ts STATE SETTINGS: runs the Worker of the wrangler.toml in the current folder.
import { createMiniflare } from "./miniflare.ts";

const [state, settings] = process.argv.slice(2);
console.log(`Listening on ${await createMiniflare(state, JSON.parse(settings)).ready}`);
