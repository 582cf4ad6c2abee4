import { type Problem, problemWith, type SourceFile } from "../source-file.ts";

// File managers name a copy in the user's language.
const COPY =
  "(?:copy|kopie|kopia|kopi|kopya|copie|c[oó]pia|копия|副本|拷贝|のコピー|コピー|복사본)";
const EXTENSION = String.raw`(?:\.\w+)*$`;

/** These names belong to a copy, whatever else is in the folder. */
const COPY_NAMES = [
  // Editors.
  /~$|^~|^#.*#$|___jb_\w+___$/,
  /\.(?:bak|bkp?|bck|backup|old|orig|original|prev|saved?|autosave|sw[a-p]|te?mp|copy)[\d._-]*$/i,
  /\.(?:bak|old|orig)[\d_-]*\./i,
  // Package managers, and people who mean to switch a file off.
  /\.(?:(?:dpkg|ucf|apk)-\w+|(?:rpm|pac)(?:new|save|orig)|distupgrade|new|dist|disabled?|off)[\d.]*$/i,
  // patch, Git, Subversion and Bazaar.
  /\.(?:rej|mine|working|merge-(?:left|right)\.r\d+)$|\.\w+~./i,
  /[._](?:BACKUP|BASE|LOCAL|REMOTE)[._]\d+|\.(?:BASE|THIS|OTHER)$/,
  // File managers, browsers and programs that keep folders in step.
  new RegExp(
    `[ (]${COPY}(?: ?\\(?\\d+)?\\)?${EXTENSION}|^${COPY} (?:\\(\\d+\\) )?(?:of|von|de) `,
    "i",
  ),
  new RegExp(`\\(\\d{1,3}\\)${EXTENSION}`),
  /conflicted copy|\.sync-conflict-|_conflict-\d|\.(?:crdownload|part)$/i,
];

/** These marks make a copy only where the name without the mark is in the folder too. */
const COPY_MARKS = [
  new RegExp(
    `(?:[ ._-](?:bak|old|orig|${COPY})[\\d_-]*|\\.backup|\\.new| \\d+)(?=${EXTENSION})`,
    "i",
  ),
  new RegExp(`(?:副本|のコピー)(?=${EXTENSION})`),
  /[._-]20\d\d-?[01]\d-?[0-3]\d[\dT_:-]*(?=(?:\.\w+)?$)/,
  // Anything after a whole file name, as in a.yaml.1, unless it gives the file another type.
  /(?<=\.(?:ya?ml|cfg|sh|py|ign))[ ._-](?!(?:.*\.)?(?:ya?ml|cfg|sh|py|ign|j2|jinja2?)$).*$/i,
];

// A line that also ends in arrows is a banner, and not a marker.
const CONFLICT_MARKER = /^(?:<{7}|>{7}|\|{7})(?: (?!.*[<>|]{3}).*)?$/m;
// Seven equals signs alone may be a heading: under a word of that length, or in a here-document.
const MIDDLE_MARKER = /(?<!^.{7}\n)^={7}$/m;
const HERE_DOCUMENT = /<<-? ?["'\\]?\w/;

/** Whether a file or folder looks like a copy of another. `siblings` has the names beside it. */
export function isCopy(name: string, siblings: { has(name: string): boolean }): boolean {
  const composed = name.normalize();
  return (
    COPY_NAMES.some((pattern) => pattern.test(composed)) ||
    COPY_MARKS.some((mark) => mark.test(name) && siblings.has(name.replace(mark, "")))
  );
}

export function leftoverCopy(path: string): Problem {
  return problemWith(
    path,
    "this looks like a backup or a copy, which would apply beside the original",
    "remove it, or rename it if it is meant to apply",
  );
}

export function refuseConflictMarkers(file: SourceFile): void {
  const { text } = file;
  const marker =
    CONFLICT_MARKER.exec(text) ?? (HERE_DOCUMENT.test(text) ? null : MIDDLE_MARKER.exec(text));
  if (marker)
    file.error(
      marker.index,
      "this line is a conflict marker",
      "finish the merge, and remove its markers",
    );
}
