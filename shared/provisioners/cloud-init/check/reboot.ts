import type { SourceFile } from "../../../source-file.ts";

// This matches only where a command can start: at a line's start or after a separator, and perhaps
// after sudo or a folder.
const REBOOT =
  /(?:^|[;&|({]|\b(?:then|else|do) )[ \t]{0,64}(?:(?:sudo|exec|nohup) +)?(?:(?:\/usr)?\/s?bin\/)?(?:systemctl +)?(?:reboot|poweroff|halt|shutdown +-[rhP]|init +[06])(?![\w=./(-])/m;

/** For one command of a cloud-config, pass its text and its offset in the file. */
export function warnOfReboot(file: SourceFile, script = file.text, commandOffset?: number): void {
  const withoutComments = script.replace(/^[ \t]*#.*/gm, (comment) => " ".repeat(comment.length));
  const offset = withoutComments.search(REBOOT);
  if (offset < 0) return;
  const fix = "use power_state: { mode: reboot } in cloud-config, which waits for them";
  file.warn(
    commandOffset ?? offset,
    "a reboot here would cut off the tenant's scripts, which run later",
    fix,
  );
}
