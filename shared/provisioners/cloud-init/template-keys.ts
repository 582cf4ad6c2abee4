/** A key that a cloud-config template seems to set. Only the guest can render it and be sure. */
interface TemplateKey {
  name: string;
  offset: number;
  /** How many blanks come before it. */
  indent: number;
  startsLine: boolean;
}

// A key starts a line or follows a statement. One that ends in -%} trims the line break and the
// blanks after it too. The bounds keep the search linear.
const KEY = /(^|%\}|^\{%.{0,200}?-%\}\s{0,8}\n)([ \t]{0,64})["']?([\w-]{1,64})["']? *:/gm;

/** Finds the keys at any depth. */
export function templateKeys(template: string): TemplateKey[] {
  return Array.from(
    template.matchAll(KEY),
    ({ 1: tagEnd = "", 2: blanks = "", 3: name = "", index }) => ({
      name,
      offset: index + tagEnd.length,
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
