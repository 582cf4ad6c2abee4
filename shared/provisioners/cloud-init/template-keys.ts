/** A key that a cloud-config template seems to set. Only the guest can render it and be sure. */
interface TemplateKey {
  name: string;
  offset: number;
  /** How many blanks come before it. */
  indent: number;
  startsLine: boolean;
}

// A key follows a statement or starts a line. A statement that starts a line and ends in -%} trims
// the white space after it, so the next key starts that line. The bounds keep the search linear.
const KEY = /(?:(%\})|^(\{%.{0,200}?-%\}\s{1,72})?)([ \t]{0,64})["']?([\w-]{1,64})["']? *:/gm;

/** Finds the keys at any depth. */
export function templateKeys(template: string): TemplateKey[] {
  return Array.from(
    template.matchAll(KEY),
    ({ 1: tagEnd, 2: trimmed = "", 3: blanks = "", 4: name = "", index }) => ({
      name,
      offset: index + trimmed.length,
      indent: blanks.length,
      startsLine: !tagEnd,
    }),
  );
}

/**
 * An indented key belongs to a module, as rsyslog's `packages` does, unless the whole template is
 * indented.
 */
export function topLevelKeys(template: string): TemplateKey[] {
  const keys = templateKeys(template);
  if (!keys.some(({ startsLine, indent }) => startsLine && indent === 0)) return keys;
  return keys.filter(({ startsLine, indent }) => !startsLine || indent === 0);
}
