/** What Windows, macOS, Linux and file servers put into folders unasked. */
const SYSTEM_NAMES = [
  String.raw`(?:eh)?thumbs(?:_vista)?\.db(?:.encryptable)?`,
  String.raw`desktop\.ini`,
  String.raw`\$recycle\.bin`,
  "system volume information",
  "__macosx",
  // The name of a folder's icon on macOS ends in a carriage return, which file servers recode.
  String.raw`icon[\r\uf00d]`,
  "network trash folder",
  "temporary items",
  String.raw`lost\+found`,
  "@eadir",
  "#recycle",
  "#snapshot",
  // A file's extra streams on Windows become files of their own when it is copied to Linux.
  String.raw`[^/]*[:\uf03a](?:zone\.identifier|com\.(?:apple|dropbox)\.[^/]*)`,
];
const SYSTEM_PATH = new RegExp(`(?:^|/)(?:${SYSTEM_NAMES.join("|")})(?:/|$)`, "i");
const DOT_PATH = /(?:^|\/)\.(?!\.?(?:\/|$))/;

/** Whether a path is, or is inside, something that a tool or an operating system keeps there. */
export function isHidden(path: string): boolean {
  return DOT_PATH.test(path) || SYSTEM_PATH.test(path);
}

/** A catalog ignores what is hidden, and Markdown. */
export function isIgnored(path: string): boolean {
  return isHidden(path) || /\.(?:md|markdown)$/i.test(path);
}
