/**
 * Says why one of the claims at `pointers` proves nothing: the guest may write what it likes in
 * that claim, or in a part of it. `known` has the JSON Pointers of the claims that the service
 * copies from the guest, where `*` stands for any one key.
 */
export function guestWrittenFault(
  pointers: string[],
  nonceClaim: string,
  known: string[] = [],
): string | undefined {
  // The guest writes the nonce. A service that nests it also lets the guest write what lies beside
  // it.
  const areas = [nonceClaim.slice(0, nonceClaim.lastIndexOf("/")) || nonceClaim, ...known];
  for (const pointer of pointers) {
    const area = areas.find((it) => overlaps(it, pointer));
    if (area)
      return `${pointer} proves nothing, since the guest may write what it likes in ${area}`;
  }
  return undefined;
}

function overlaps(area: string, pointer: string): boolean {
  const [areaKeys, keys] = [area.split("/"), pointer.split("/")];
  return areaKeys.slice(0, keys.length).every((key, index) => key === "*" || key === keys[index]);
}
