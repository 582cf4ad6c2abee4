import { BootsealError } from "../../../shared/errors.ts";
import type { Previous } from "../../../shared/instances/storage/read.ts";

export function checkPreconditions({ headers }: Request, previous: Previous | undefined): void {
  // A damaged instance exists, but no ETag that a caller has seen is its own.
  const tags = previous ? ["*", previous.value?.version] : [];
  const matches = (header: string | null): boolean | undefined =>
    // A proxy that compresses a reply marks its ETag as weak, though the record is the same.
    header?.split(",").some((tag) => tags.includes(tag.trim().replace(/^(?:W\/)?"(.*)"$/, "$1")));
  if (matches(headers.get("if-match")) === false || matches(headers.get("if-none-match"))) {
    throw new BootsealError(
      "precondition-failed",
      "the instance is not as If-Match or If-None-Match requires",
    );
  }
}
