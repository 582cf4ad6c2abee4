import { type CheckedLayer, checkLayer } from "../check/layer.ts";
import { problemWith } from "../check/source-file.ts";

/** Checks an instance's own files as one more private layer. */
export async function checkPlatformFiles(files: Record<string, string>): Promise<CheckedLayer> {
  const checked = await checkLayer("instance", Object.entries(files), { isInstance: true });
  if (checked.layer.match.length > 0) {
    checked.problems.push(
      problemWith("instance/layer.yaml", "an instance's own files always apply", "remove match"),
    );
  }
  return checked;
}
