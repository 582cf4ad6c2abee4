import { failed } from "../../../shared/errors.ts";
import { CA_STORES } from "../../guest/route.ts";
import type { Settings } from "../../guest/settings.ts";
import type { Target } from "./program.ts";

/**
 * Returns the path of the image's own CA store, if the agent will read it. An image that could trust
 * no certificate at all is refused: only Node has a list of its own to fall back on.
 */
export async function caStoreOf(image: Target, { url, ca }: Settings): Promise<string | undefined> {
  if (ca || !url.startsWith("https:")) return undefined;
  for (const path of CA_STORES) if (await image.root.exists(path)) return path;
  if (image.getsNode) return undefined;
  throw failed(
    `${image.root.folder} has no CA store; install ca-certificates in it, or give --ca or --runtime node`,
  );
}
