import { distance } from "fastest-levenshtein";

/** The known word that `word` most likely misspells. */
export function likelyMeant(word: string, known: readonly string[]): string | undefined {
  if (word.length > 64) return undefined;
  const plain = word.toLowerCase();
  let best: string | undefined;
  let bestDistance = plain.length < 3 ? 2 : 3;
  for (const candidate of known) {
    const found = distance(plain, candidate.toLowerCase());
    if (found < bestDistance) [best, bestDistance] = [candidate, found];
  }
  return best;
}
