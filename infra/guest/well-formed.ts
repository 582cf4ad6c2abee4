/**
 * Replaces any bytes of a string that are not UTF-8. The compiled runtime makes strings from HTTP
 * headers, errors, the environment, a program's output and real paths without checking them, and its
 * patterns then read past the end of a broken character. Such text must come through here first.
 */
export function wellFormed(text: string): string {
  return Buffer.from(text).toString();
}
