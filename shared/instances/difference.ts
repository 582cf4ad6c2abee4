/** A text, as pieces to join: a string stands for itself, and a pair for that slice of a base. */
export type Difference = (string | [start: number, end: number])[];

// The texts are JSON. A piece ends at an escaped line break, or with an object's last string.
const PIECE_END = /\\n|"\}/g;
// A shorter piece takes less room than a reference to it.
const SHORTEST_COPY = 24;
// Long stretches are mostly the same, and comparing this much at once is faster than by pieces.
const STRIDE = 4096;

/**
 * Makes a function that describes a text by what it shares with `base`, in linear time. A library's
 * diff would find a shorter description, but its time grows with the square of what differs.
 */
export function differenceFrom(base: string): (text: string) => Difference {
  const starts = new Map<string, number>();
  for (let offset = 0; offset < base.length; ) {
    const piece = pieceAt(base, offset);
    if (piece.length >= SHORTEST_COPY && !starts.has(piece)) starts.set(piece, offset);
    offset += piece.length;
  }

  return (text) => {
    const difference: Difference = [];
    // Where the last copy ended in the base. After an insertion, the text mostly resumes there.
    let next = 0;
    for (let offset = 0; offset < text.length; ) {
      const stride = text.slice(offset, offset + STRIDE);
      const piece = base.slice(next, next + STRIDE) === stride ? stride : pieceAt(text, offset);
      offset += piece.length;
      const last = difference.at(-1);
      const start = base.slice(next, next + piece.length) === piece ? next : starts.get(piece);
      if (start === undefined) {
        difference.push(typeof last === "string" ? difference.pop() + piece : piece);
        continue;
      }
      next = start + piece.length;
      if (Array.isArray(last) && last[1] === start) last[1] = next;
      else difference.push([start, next]);
    }
    return difference;
  };
}

function pieceAt(text: string, offset: number): string {
  PIECE_END.lastIndex = offset;
  return text.slice(offset, PIECE_END.test(text) ? PIECE_END.lastIndex : undefined);
}

export function applyDifference(base: string, difference: Difference): string {
  return difference.map((it) => (typeof it === "string" ? it : base.slice(...it))).join("");
}
