// The entry point of `npm run build`.
import { buildPackage } from "./build.ts";

await buildPackage();
